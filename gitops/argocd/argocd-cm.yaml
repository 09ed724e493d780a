# Generated from the Lua files beside it by: UPDATE_GENERATED=1 cargo test --workspace generated
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.actions.tranche.dev_ClusterGroupRollout: |
    discovery.lua: |
      -- Which actions a rollout offers now.
      local status = obj.status or {}
      local summary = status.summary or {}
      local suspended = obj.spec.suspend == true
      local revision = status.revision or 0
      local undone = status.phase == "RollingBack" or status.phase == "RolledBack"
      local failures = (summary.failed or 0) + (summary.timedOut or 0)
      local stuck = undone or status.phase == "TimedOut" or failures > 0

      return {
        pause = {disabled = suspended, iconClass = "fa fa-fw fa-pause"},
        resume = {disabled = not suspended, iconClass = "fa fa-fw fa-play"},
        retry = {disabled = revision == 0 or not stuck, iconClass = "fa fa-fw fa-redo"},
        rollback = {disabled = revision < 2 or status.stableRevision == nil or undone, iconClass = "fa fa-fw fa-undo"},
      }
    definitions:
    - name: pause
      action.lua: |
        obj.spec.suspend = true
        return obj
    - name: resume
      action.lua: |
        obj.spec.suspend = false
        return obj
    - name: retry
      action.lua: |
        local action = "Retry"
        -- Asks the operator for `action`, which is "Retry" or "Rollback".
        local revision = (obj.status or {}).revision
        if revision == nil then
          error("the rollout has no revision yet", 0)
        end

        -- Each request changes the resource version, so no two share an id.
        local id = "argocd-" .. obj.metadata.resourceVersion
        obj.metadata.annotations = obj.metadata.annotations or {}
        obj.metadata.annotations["tranche.dev/request"] =
          '{"id":"' .. id .. '","action":"' .. action .. '","revision":' .. revision .. '}'
        return obj
    - name: rollback
      action.lua: |
        local action = "Rollback"
        -- Asks the operator for `action`, which is "Retry" or "Rollback".
        local revision = (obj.status or {}).revision
        if revision == nil then
          error("the rollout has no revision yet", 0)
        end

        -- Each request changes the resource version, so no two share an id.
        local id = "argocd-" .. obj.metadata.resourceVersion
        obj.metadata.annotations = obj.metadata.annotations or {}
        obj.metadata.annotations["tranche.dev/request"] =
          '{"id":"' .. id .. '","action":"' .. action .. '","revision":' .. revision .. '}'
        return obj
  resource.customizations.health.tranche.dev_FleetCluster: |
    -- The health of any of tranche's kinds.
    local status = obj.status or {}
    local unanswered = {status = "Progressing", message = "Waiting for the operator to see this generation"}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return unanswered
    end

    -- A target has a state and a readiness where the others have conditions.
    if obj.kind == "RolloutTarget" then
      local health = {timedOut = "Degraded", failed = "Degraded", skipped = "Suspended"}
      health.compliant = status.readiness == "Ready" and "Healthy" or "Degraded"
      return {status = health[status.state] or "Progressing", message = status.message or status.state}
    end

    -- By reason and not by phase, since a policy or an override repeats its rollout's reason.
    local paused = {Suspended = true, WaitingForApproval = true, WaitingForWindow = true}
    paused.Frozen, paused.WaitingForBudget, paused.WaitingForPromotion = true, true, true
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        local health = {True = "Healthy", False = "Degraded", Unknown = paused[condition.reason] and "Suspended"}
        return {status = health[condition.status] or "Progressing", message = condition.message}
      end
    end
    return unanswered
  resource.customizations.health.tranche.dev_FleetPolicy: |
    -- The health of any of tranche's kinds.
    local status = obj.status or {}
    local unanswered = {status = "Progressing", message = "Waiting for the operator to see this generation"}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return unanswered
    end

    -- A target has a state and a readiness where the others have conditions.
    if obj.kind == "RolloutTarget" then
      local health = {timedOut = "Degraded", failed = "Degraded", skipped = "Suspended"}
      health.compliant = status.readiness == "Ready" and "Healthy" or "Degraded"
      return {status = health[status.state] or "Progressing", message = status.message or status.state}
    end

    -- By reason and not by phase, since a policy or an override repeats its rollout's reason.
    local paused = {Suspended = true, WaitingForApproval = true, WaitingForWindow = true}
    paused.Frozen, paused.WaitingForBudget, paused.WaitingForPromotion = true, true, true
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        local health = {True = "Healthy", False = "Degraded", Unknown = paused[condition.reason] and "Suspended"}
        return {status = health[condition.status] or "Progressing", message = condition.message}
      end
    end
    return unanswered
  resource.customizations.health.tranche.dev_FleetOverride: |
    -- The health of any of tranche's kinds.
    local status = obj.status or {}
    local unanswered = {status = "Progressing", message = "Waiting for the operator to see this generation"}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return unanswered
    end

    -- A target has a state and a readiness where the others have conditions.
    if obj.kind == "RolloutTarget" then
      local health = {timedOut = "Degraded", failed = "Degraded", skipped = "Suspended"}
      health.compliant = status.readiness == "Ready" and "Healthy" or "Degraded"
      return {status = health[status.state] or "Progressing", message = status.message or status.state}
    end

    -- By reason and not by phase, since a policy or an override repeats its rollout's reason.
    local paused = {Suspended = true, WaitingForApproval = true, WaitingForWindow = true}
    paused.Frozen, paused.WaitingForBudget, paused.WaitingForPromotion = true, true, true
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        local health = {True = "Healthy", False = "Degraded", Unknown = paused[condition.reason] and "Suspended"}
        return {status = health[condition.status] or "Progressing", message = condition.message}
      end
    end
    return unanswered
  resource.customizations.health.tranche.dev_ClusterGroupRollout: |
    -- The health of any of tranche's kinds.
    local status = obj.status or {}
    local unanswered = {status = "Progressing", message = "Waiting for the operator to see this generation"}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return unanswered
    end

    -- A target has a state and a readiness where the others have conditions.
    if obj.kind == "RolloutTarget" then
      local health = {timedOut = "Degraded", failed = "Degraded", skipped = "Suspended"}
      health.compliant = status.readiness == "Ready" and "Healthy" or "Degraded"
      return {status = health[status.state] or "Progressing", message = status.message or status.state}
    end

    -- By reason and not by phase, since a policy or an override repeats its rollout's reason.
    local paused = {Suspended = true, WaitingForApproval = true, WaitingForWindow = true}
    paused.Frozen, paused.WaitingForBudget, paused.WaitingForPromotion = true, true, true
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        local health = {True = "Healthy", False = "Degraded", Unknown = paused[condition.reason] and "Suspended"}
        return {status = health[condition.status] or "Progressing", message = condition.message}
      end
    end
    return unanswered
  resource.customizations.health.tranche.dev_FleetFreeze: |
    -- The health of any of tranche's kinds.
    local status = obj.status or {}
    local unanswered = {status = "Progressing", message = "Waiting for the operator to see this generation"}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return unanswered
    end

    -- A target has a state and a readiness where the others have conditions.
    if obj.kind == "RolloutTarget" then
      local health = {timedOut = "Degraded", failed = "Degraded", skipped = "Suspended"}
      health.compliant = status.readiness == "Ready" and "Healthy" or "Degraded"
      return {status = health[status.state] or "Progressing", message = status.message or status.state}
    end

    -- By reason and not by phase, since a policy or an override repeats its rollout's reason.
    local paused = {Suspended = true, WaitingForApproval = true, WaitingForWindow = true}
    paused.Frozen, paused.WaitingForBudget, paused.WaitingForPromotion = true, true, true
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        local health = {True = "Healthy", False = "Degraded", Unknown = paused[condition.reason] and "Suspended"}
        return {status = health[condition.status] or "Progressing", message = condition.message}
      end
    end
    return unanswered
  resource.customizations.health.tranche.dev_FleetBudget: |
    -- The health of any of tranche's kinds.
    local status = obj.status or {}
    local unanswered = {status = "Progressing", message = "Waiting for the operator to see this generation"}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return unanswered
    end

    -- A target has a state and a readiness where the others have conditions.
    if obj.kind == "RolloutTarget" then
      local health = {timedOut = "Degraded", failed = "Degraded", skipped = "Suspended"}
      health.compliant = status.readiness == "Ready" and "Healthy" or "Degraded"
      return {status = health[status.state] or "Progressing", message = status.message or status.state}
    end

    -- By reason and not by phase, since a policy or an override repeats its rollout's reason.
    local paused = {Suspended = true, WaitingForApproval = true, WaitingForWindow = true}
    paused.Frozen, paused.WaitingForBudget, paused.WaitingForPromotion = true, true, true
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        local health = {True = "Healthy", False = "Degraded", Unknown = paused[condition.reason] and "Suspended"}
        return {status = health[condition.status] or "Progressing", message = condition.message}
      end
    end
    return unanswered
  resource.customizations.health.tranche.dev_FleetNotifier: |
    -- The health of any of tranche's kinds.
    local status = obj.status or {}
    local unanswered = {status = "Progressing", message = "Waiting for the operator to see this generation"}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return unanswered
    end

    -- A target has a state and a readiness where the others have conditions.
    if obj.kind == "RolloutTarget" then
      local health = {timedOut = "Degraded", failed = "Degraded", skipped = "Suspended"}
      health.compliant = status.readiness == "Ready" and "Healthy" or "Degraded"
      return {status = health[status.state] or "Progressing", message = status.message or status.state}
    end

    -- By reason and not by phase, since a policy or an override repeats its rollout's reason.
    local paused = {Suspended = true, WaitingForApproval = true, WaitingForWindow = true}
    paused.Frozen, paused.WaitingForBudget, paused.WaitingForPromotion = true, true, true
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        local health = {True = "Healthy", False = "Degraded", Unknown = paused[condition.reason] and "Suspended"}
        return {status = health[condition.status] or "Progressing", message = condition.message}
      end
    end
    return unanswered
  resource.customizations.health.tranche.dev_RolloutApproval: |
    -- The health of any of tranche's kinds.
    local status = obj.status or {}
    local unanswered = {status = "Progressing", message = "Waiting for the operator to see this generation"}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return unanswered
    end

    -- A target has a state and a readiness where the others have conditions.
    if obj.kind == "RolloutTarget" then
      local health = {timedOut = "Degraded", failed = "Degraded", skipped = "Suspended"}
      health.compliant = status.readiness == "Ready" and "Healthy" or "Degraded"
      return {status = health[status.state] or "Progressing", message = status.message or status.state}
    end

    -- By reason and not by phase, since a policy or an override repeats its rollout's reason.
    local paused = {Suspended = true, WaitingForApproval = true, WaitingForWindow = true}
    paused.Frozen, paused.WaitingForBudget, paused.WaitingForPromotion = true, true, true
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        local health = {True = "Healthy", False = "Degraded", Unknown = paused[condition.reason] and "Suspended"}
        return {status = health[condition.status] or "Progressing", message = condition.message}
      end
    end
    return unanswered
  resource.customizations.health.tranche.dev_RolloutTarget: |
    -- The health of any of tranche's kinds.
    local status = obj.status or {}
    local unanswered = {status = "Progressing", message = "Waiting for the operator to see this generation"}
    if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return unanswered
    end

    -- A target has a state and a readiness where the others have conditions.
    if obj.kind == "RolloutTarget" then
      local health = {timedOut = "Degraded", failed = "Degraded", skipped = "Suspended"}
      health.compliant = status.readiness == "Ready" and "Healthy" or "Degraded"
      return {status = health[status.state] or "Progressing", message = status.message or status.state}
    end

    -- By reason and not by phase, since a policy or an override repeats its rollout's reason.
    local paused = {Suspended = true, WaitingForApproval = true, WaitingForWindow = true}
    paused.Frozen, paused.WaitingForBudget, paused.WaitingForPromotion = true, true, true
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        local health = {True = "Healthy", False = "Degraded", Unknown = paused[condition.reason] and "Suspended"}
        return {status = health[condition.status] or "Progressing", message = condition.message}
      end
    end
    return unanswered
