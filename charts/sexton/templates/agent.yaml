{{- if .Values.reboots.enabled }}
{{- $reboots := .Values.reboots }}
{{- $own := $reboots.agentNamespace }}
{{- $labels := dict "app.kubernetes.io/name" "sexton" "app.kubernetes.io/component" "agent" }}
apiVersion: v1
kind: Namespace
{{ include "sexton.metadata" (list . $own "") }}
    # Agents see the node's processes.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
---
apiVersion: v1
kind: ServiceAccount
{{ include "sexton.metadata" (list . "sexton-agent" $own) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "sexton.metadata" (list . "sexton-agent" "") }}
spec: {{ .Files.Get "files/agent-policy.yaml" | replace "NAMESPACE" $own | fromYaml | toJson }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "sexton.metadata" (list . "sexton-agent" "") }}
spec: {policyName: sexton-agent, validationActions: [Deny]}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "sexton.metadata" (list . "sexton-agent" $own) }}
spec:
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ toJson $labels }}
    spec:
      serviceAccountName: sexton-agent
      enableServiceLinks: false
      hostPID: true
      nodeSelector: {{ toJson $reboots.nodeSelector }}
      tolerations: [{operator: Exists}]
      securityContext: {{ toJson $reboots.podSecurityContext }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "sexton.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --node=$(NODE_NAME)
            - --log-format={{ .Values.log.format }}
            {{- with $reboots.sentinel }}
            - {{ printf "--sentinel=/sentinel/%s" (base .) | quote }}
            {{- end }}
            {{- with $reboots.signal }}
            - --signal={{ int . }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          resources: {requests: {cpu: 1m, memory: 16Mi}, limits: {memory: 64Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- with $reboots.sentinel }}
          volumeMounts:
            - {name: sentinel, mountPath: /sentinel, readOnly: true}
      volumes:
        - {name: sentinel, hostPath: {path: {{ dir . | quote }}, type: Directory}}
      {{- end }}
{{- end }}
