{{- $own := .Release.Namespace }}
{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "sexton.metadata" (list . "sexton" $own) }}
    {{- range $key, $value := $monitoring.labels }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sexton
  endpoints:
    # Otherwise the controller's namespace would take the place of the removed pod's.
    - {port: metrics, interval: 30s, honorLabels: true}
{{- end }}
{{- if $monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "sexton.metadata" (list . "sexton" $own) }}
    {{- range $key, $value := $monitoring.labels }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "sexton-system" $own | nindent 2 }}
{{- end }}
{{- if $monitoring.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "sexton.metadata" (list . "sexton-grafana" $own) }}
    grafana_dashboard: "1"
    {{- range $key, $value := $monitoring.labels }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
data:
  sexton.json: {{ .Files.Get "files/grafana.json" | quote }}
{{- end }}
