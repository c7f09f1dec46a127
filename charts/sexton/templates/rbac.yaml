{{- $own := .Release.Namespace }}
{{- $confined := .Values.namespaceOnly }}
{{- $reach := $confined | ternary $own "" }}
{{- $kinds := $confined | ternary (list "podpolicies") (list "clusterpodpolicies" "podpolicies" "budgets" "imagepolicies" "nodepolicies") }}
{{- $statuses := list }}
{{- range $kinds }}{{ $statuses = append $statuses (printf "%s/status" .) }}{{ end }}
{{- $state := "[sexton-ledger, sexton-clocks, sexton-history]" }}
apiVersion: v1
kind: ServiceAccount
{{ include "sexton.metadata" (list . "sexton" $own) }}
{{- range $name := list "sexton" "sexton-viewer" }}
---
{{ include "sexton.role" (list $ $name $reach) }}
rules:
  - {apiGroups: [""], resources: [pods{{ if not $confined }}, namespaces, nodes{{ end }}, replicationcontrollers], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get{{ if $confined }}, watch{{ end }}]}
  - {apiGroups: [sexton.dev], resources: {{ toJson $kinds }}, verbs: [list, watch]}
  {{- if not $confined }}
  {{- include "sexton.obeying" $ | nindent 2 }}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses], verbs: [list, watch]}
  {{- end }}
  {{- if eq $name "sexton" }}
  - {apiGroups: [""], resources: [pods], verbs: [get, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  - {apiGroups: [sexton.dev], resources: {{ toJson $statuses }}, verbs: [patch]}
  {{- if $.Values.restart.enabled }}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, patch]}
  {{- end }}
  {{- else }}
  - {apiGroups: [""], resources: [configmaps], resourceNames: {{ $state }}, verbs: [get]}
  {{- if not $confined }}
  - {apiGroups: [sexton.dev], resources: [imageruns], verbs: [list]}
  {{- end }}
  {{- end }}
{{- end }}
---
{{ include "sexton.binding" (list . "sexton" $reach) }}
---
{{ include "sexton.role" (list . "sexton-state" $own) }}
rules:
  # RBAC cannot tie `create` to a name.
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: {{ $state }}, verbs: [get, list, watch, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, get, update]}
---
{{ include "sexton.binding" (list . "sexton-state" $own) }}
{{- if and $confined (not .Values.standalone) }}
{{- $name := printf "sexton:%s" $own }}
---
{{ include "sexton.role" (list . $name "") }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [sexton.dev], resources: [budgets], verbs: [list, watch]}
  {{- include "sexton.obeying" . | nindent 2 }}
---
{{ include "sexton.binding" (list . $name "") }}
{{- end }}
