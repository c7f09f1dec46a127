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
---
{{ include "sexton.role" (list . "sexton-images" "") }}
rules:
  - {apiGroups: [sexton.dev], resources: [imageruns], verbs: [create, get, list, delete]}
  - {apiGroups: [sexton.dev], resources: [imageruns/status], verbs: [update]}
---
{{ include "sexton.binding" (list . "sexton-images" "") }}
---
{{ include "sexton.role" (list . "sexton-workers" $workers) }}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
{{ include "sexton.binding" (list . "sexton-workers" $workers) }}
---
{{ include "sexton.role" (list . "sexton-images" $own) }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [sexton-image-ledger, sexton-image-use], verbs: [get, update]}
---
{{ include "sexton.binding" (list . "sexton-images" $own) }}
---
{{ include "sexton.role" (list . "sexton-worker" "") }}
rules:
  # RBAC cannot narrow this to the pods of one node.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [sexton-pause], verbs: [get]}
---
{{ include "sexton.binding" (list . "sexton-worker" "" "sexton-worker" $workers) }}
---
{{ include "sexton.role" (list . "sexton-worker" $own) }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [sexton-ledger, sexton-image-use], verbs: [get]}
---
{{ include "sexton.binding" (list . "sexton-worker" $own "sexton-worker" $workers) }}
{{- with .Values.images.workerConfig }}
---
apiVersion: v1
kind: ConfigMap
{{ include "sexton.metadata" (list $ "sexton-worker-config" $own) }}
data:
  workers.json: {{ merge (dict "apiVersion" "sexton.dev/v1alpha1" "kind" "WorkerConfig") . | toJson | quote }}
{{- end }}
{{- end }}
