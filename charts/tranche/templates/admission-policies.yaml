{{- /* A release that makes nothing else cluster-wide may be installed by someone who cannot. */}}
{{- $isClusterWide := or .Values.crds.install .Values.rbac.userRoles (and .Values.rbac.create (empty .Values.watchNamespaces)) }}
{{- $values := .Values.admissionPolicy | default (dict "enabled" true) }}
{{- if and $values.enabled $isClusterWide (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $name := include "tranche.fullname" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-names
  labels: {{- include "tranche.labels" (list .) | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [tranche.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [clustergrouprollouts, rolloutapprovals]
  {{- with $values.restoreGroups }}
  matchConditions:
    - name: not-restoring
      expression: {{ printf "!request.userInfo.groups.exists(group, group in %s)" (toJson .) | quote }}
  {{- end }}
  variables:
    - name: signature
      expression: object.metadata.?annotations[?'tranche.dev/requested-by'].orValue('')
    - name: request
      expression: object.metadata.?annotations[?'tranche.dev/request'].orValue('')
    - name: id
      expression: variables.signature.split(' ', 2)[0]
    # A name that was beside an earlier request says nothing of a new request with another id.
    - name: isUnchanged
      expression: >-
        oldObject != null
        && oldObject.metadata.?annotations[?'tranche.dev/requested-by'].orValue('') == variables.signature
        && (oldObject.metadata.?annotations[?'tranche.dev/request'].orValue('') == variables.request
          || !variables.request.contains('"' + variables.id + '"'))
  validations:
    - expression: >-
        variables.signature == '' || variables.isUnchanged || variables.signature == variables.id + ' ' + request.userInfo.username
      messageExpression: >-
        'the annotation tranche.dev/requested-by must have your own name, which is ' + request.userInfo.username
    - expression: >-
        !has(dyn(object.spec).by) || (oldObject != null && oldObject.spec == object.spec)
        || dyn(object.spec).by == request.userInfo.username
      messageExpression: >-
        'spec.by must be left out, or be your own name, which is ' + request.userInfo.username
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-unjoin
  labels: {{- include "tranche.labels" (list .) | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [tranche.dev]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [fleetclusters]
  validations:
    # That is how `tranche join` names its Secret.
    - expression: oldObject.spec.?kubeconfigSecretRef.?name.orValue('') != oldObject.metadata.name + '-kubeconfig'
      messageExpression: >-
        'the FleetCluster is deleted, but its account on the member stays until you run: tranche unjoin '
        + oldObject.metadata.name + ' -n ' + request.namespace
{{- range $policy, $action := dict "names" "Deny" "unjoin" "Warn" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ $policy }}
  labels: {{- include "tranche.labels" (list $) | nindent 4 }}
spec:
  policyName: {{ $name }}-{{ $policy }}
  validationActions: [{{ $action }}]
  {{- with $.Values.watchNamespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }} }
  {{- end }}
{{- end }}
{{- end }}
