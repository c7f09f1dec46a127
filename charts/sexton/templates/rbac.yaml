{{- $own := .Release.Namespace }}
{{- $file := .Files.Get "files/rbac.yaml" | replace "NAMESPACE" $own | fromYaml }}
{{- $confined := .Values.namespaceOnly }}
{{- $on := dict "cluster" (not $confined) "confined" $confined "obeying" (and $confined (not .Values.standalone)) }}
{{- range list "restart" "nodes" "reboots" "images" "eraser" "notifications" }}{{ $_ := set $on . (get $.Values .).enabled }}{{ end }}
{{- $namespaces := dict "own" $own "workers" .Values.images.workerNamespace "eraser" .Values.eraser.namespace }}
{{- $accounts := dict "controller" (list "sexton" $own) "worker" (list "sexton-worker" $namespaces.workers) "agent" (list "sexton-agent" .Values.reboots.agentNamespace) }}
apiVersion: v1
kind: ServiceAccount
{{ include "sexton.metadata" (list . "sexton" $own) }}
{{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
{{- end }}
{{- range $role := $file.roles }}
{{- if get $on $role.when }}
{{- $namespace := get $namespaces ($role.in | default "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $sets := $role.rules }}
{{- range $role.optional }}{{ if get $on . }}{{ $sets = append $sets . }}{{ end }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "sexton.metadata" (list $ $role.name $namespace) }}
    {{- range $role.aggregateTo }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
rules:
  {{- range $set := $sets }}{{ range get $file.rules $set }}
  - {{ toJson . }}
  {{- end }}{{ end }}
{{- with get $accounts ($role.account | default "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "sexton.metadata" (list $ $role.name $namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $role.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ first . }}, namespace: {{ last . | quote }}}
{{- end }}
{{- end }}
{{- end }}
