{{- if .Values.images.enabled }}
{{- $own := .Release.Namespace }}
{{- $workers := .Values.images.workerNamespace }}
apiVersion: v1
kind: Namespace
{{ include "sexton.metadata" (list . $workers "") }}
    # Workers mount the runtime's socket.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
---
apiVersion: v1
kind: ServiceAccount
{{ include "sexton.metadata" (list . "sexton-worker" $workers) }}
{{- with .Values.images.workerConfig }}
---
apiVersion: v1
kind: ConfigMap
{{ include "sexton.metadata" (list $ "sexton-worker-config" $own) }}
data:
  workers.json: {{ merge (dict "apiVersion" "sexton.dev/v1alpha1" "kind" "WorkerConfig") . | toJson | quote }}
{{- end }}
{{- end }}
