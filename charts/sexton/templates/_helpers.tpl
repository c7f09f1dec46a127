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

{{/* The head of a role, whose rules follow. Takes the same; with no namespace it is a ClusterRole. */}}
{{- define "sexton.role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty (index . 2) | ternary "ClusterRole" "Role" }}
{{ include "sexton.metadata" . }}
{{- end }}

{{/* Takes the same, and then a ServiceAccount's name and namespace unless it is the controller's. */}}
{{- define "sexton.binding" -}}
{{- $kind := empty (index . 2) | ternary "ClusterRole" "Role" -}}
{{- $account := concat (slice . 3) (list "sexton" (first .).Release.Namespace) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "sexton.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ index . 1 | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ index $account 0 }}, namespace: {{ index $account 1 | quote }}}
{{- end }}

{{/* To read the cluster's pause, and to tell a budget that is lifted from one that goes with its CRD. */}}
{{- define "sexton.obeying" -}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [sexton-pause], verbs: [get, list, watch]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [budgets.sexton.dev], verbs: [get]}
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
