{{- $own := .Release.Namespace }}
{{- $values := .Values }}
{{- $address := eq $values.listenAddress "::" | ternary "[::]" $values.listenAddress }}
{{- $volumes := $values.extraVolumes }}
{{- $mounts := $values.extraVolumeMounts }}
{{- $annotations := deepCopy $values.podAnnotations }}
apiVersion: apps/v1
kind: Deployment
{{ include "sexton.metadata" (list . "sexton" $own) }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels:
      {{- include "sexton.selector" . | nindent 6 }}
  template:
    spec:
      serviceAccountName: sexton
      enableServiceLinks: false
      securityContext: {{ toJson $values.podSecurityContext }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "sexton.selector" . | nindent 14 }}
      {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: sexton
          image: {{ include "sexton.image" . | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          {{- with $values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          args:
            - run
            - --state-namespace={{ $own }}
            - --metrics-listen={{ $address }}:8080
            - --log-format={{ $values.log.format }}
            {{- if ne $values.log.level "info" }}
            - --log-level={{ $values.log.level }}
            {{- end }}
            {{- if $values.namespaceOnly }}
            - --namespace-only
            - --namespace={{ $own }}
            {{- end }}
            {{- if $values.standalone }}
            - --standalone
            {{- end }}
            {{- with $values.podPolicyAllow }}
            - --pod-policy-allow={{ join "," . }}
            {{- end }}
            {{- if $values.images.enabled }}
            - --worker-image={{ include "sexton.image" . }}
            - --worker-namespace={{ $values.images.workerNamespace }}
            {{- with $values.images.workerConfig }}
            - --worker-config=/etc/sexton/workers/workers.json
            {{- $volumes = append $volumes (dict "name" "workers" "configMap" (dict "name" "sexton-worker-config")) }}
            {{- $mounts = append $mounts (dict "name" "workers" "mountPath" "/etc/sexton/workers") }}
            {{- $_ := set $annotations "sexton.dev/worker-config" (toJson . | sha256sum) }}
            {{- end }}
            {{- end }}
            {{- if $values.eraser.enabled }}
            - --with-eraser
            - --eraser-namespace={{ $values.eraser.namespace }}
            {{- end }}
            {{- if $values.extender.enabled }}
            - --extender-listen={{ $address }}:8888
            {{- with $values.extender.tlsSecret }}
            - --extender-tls-cert=/etc/sexton/extender/tls.crt
            - --extender-tls-key=/etc/sexton/extender/tls.key
            - --extender-client-ca=/etc/sexton/extender/ca.crt
            {{- $volumes = append $volumes (dict "name" "extender" "secret" (dict "secretName" .)) }}
            {{- $mounts = append $mounts (dict "name" "extender" "mountPath" "/etc/sexton/extender") }}
            {{- end }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            {{- if $values.extender.enabled }}
            - {name: extender, containerPort: 8888}
            {{- end }}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 20, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {{ toJson $values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- with $mounts }}
          volumeMounts: {{ toJson . }}
          {{- end }}
      {{- with $volumes }}
      volumes: {{ toJson . }}
      {{- end }}
    metadata:
      labels:
        {{- include "sexton.selector" . | nindent 8 }}
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
---
apiVersion: v1
kind: Service
{{ include "sexton.metadata" (list . "sexton" $own) }}
spec:
  {{- with $values.extender.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector:
    {{- include "sexton.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
    {{- if $values.extender.enabled }}
    - {name: extender, port: 8888, targetPort: extender}
    {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "sexton.metadata" (list . "sexton" $own) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sexton.selector" . | nindent 6 }}
