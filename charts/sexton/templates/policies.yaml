{{- range .Values.policies }}
---
apiVersion: sexton.dev/v1alpha1
kind: {{ .kind }}
{{ include "sexton.metadata" (list $ .name (eq .kind "PodPolicy" | ternary (.namespace | default $.Release.Namespace) "")) }}
spec: {{ toJson .spec }}
{{- end }}
