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
