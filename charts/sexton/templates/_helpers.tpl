{{- define "sexton.labels" -}}
app.kubernetes.io/name: sexton
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "sexton.selector" -}}
app.kubernetes.io/name: sexton
app.kubernetes.io/component: controller
{{- end }}

{{/* Takes the root, a name and a namespace, which may be empty. */}}
{{- define "sexton.metadata" -}}
metadata:
  name: {{ index . 1 | quote }}
  {{- with index . 2 }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "sexton.labels" (first .) | nindent 4 }}
{{- end }}

{{- define "sexton.image" -}}
{{- with .Values.image -}}
{{ required "set image.repository: no image is published, so build and push your own" .repository }}
{{- if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* An upgrade drops a key that has no value, which would widen a policy. Takes a path and a value. */}}
{{- define "sexton.refuseNulls" -}}
{{- $path := first . }}
{{- if kindIs "invalid" (last .) }}
{{- fail (printf "%s has no value" $path) }}
{{- else if or (kindIs "map" (last .)) (kindIs "slice" (last .)) }}
{{- range $key, $value := last . }}
{{- include "sexton.refuseNulls" (list (printf "%s.%v" $path $key) $value) }}
{{- end }}
{{- end }}
{{- end }}
