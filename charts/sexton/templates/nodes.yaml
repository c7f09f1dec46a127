{{- if .Values.nodes.enabled }}
{{- $own := .Release.Namespace }}
{{- $records := "[sexton-node-ledger, sexton-node-clocks]" }}
{{- range $name := list "sexton-nodes" "sexton-nodes-viewer" }}
---
{{ include "sexton.role" (list $ $name "") }}
rules:
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses, volumeattachments], verbs: [list, watch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines, machinesets, machinedeployments], verbs: [get, list]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: {{ $records }}, verbs: [get]}
  {{- if eq $name "sexton-nodes" }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, patch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [patch, delete]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinesets/scale, machinedeployments/scale], verbs: [patch]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [delete]}
  {{- end }}
{{- end }}
---
{{ include "sexton.binding" (list . "sexton-nodes" "") }}
---
{{ include "sexton.role" (list . "sexton-nodes" $own) }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: {{ $records }}, verbs: [list, watch, update]}
  # A webhook provider's token and CA.
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
{{ include "sexton.binding" (list . "sexton-nodes" $own) }}
{{- end }}
