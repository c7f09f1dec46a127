{{- if .Values.eraser.enabled }}
{{ include "sexton.role" (list . "sexton-eraser" "") }}
rules:
  - {apiGroups: [eraser.sh], resources: [imagelists], verbs: [get, list, watch]}
  - {apiGroups: [eraser.sh], resources: [imagelists/status], verbs: [patch]}
  - {apiGroups: [sexton.dev], resources: [imagepolicies], verbs: [create, delete]}
---
{{ include "sexton.binding" (list . "sexton-eraser" "") }}
---
{{ include "sexton.role" (list . "sexton-eraser" .Values.eraser.namespace) }}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [list]}
---
{{ include "sexton.binding" (list . "sexton-eraser" .Values.eraser.namespace) }}
{{- end }}
