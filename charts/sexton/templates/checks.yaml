{{- $values := .Values }}
{{- range $feature := list "nodes" "images" "extender" "notifications" }}
{{- if and $values.namespaceOnly (get $values $feature).enabled }}
{{- fail (printf "%s.enabled needs the whole cluster, which namespaceOnly leaves out" $feature) }}
{{- end }}
{{- end }}
{{- if and $values.standalone (not $values.namespaceOnly) }}
{{- fail "standalone needs namespaceOnly" }}
{{- end }}
{{- if and $values.reboots.enabled (not $values.nodes.enabled) }}
{{- fail "reboots.enabled needs nodes.enabled" }}
{{- end }}
{{- if and $values.reboots.enabled (has $values.reboots.agentNamespace (list .Release.Namespace $values.images.workerNamespace)) }}
{{- fail "the agents need a namespace of their own" }}
{{- end }}
{{- if and $values.reboots.sentinel (not (regexMatch "^/.*[^/]$" $values.reboots.sentinel)) }}
{{- fail "reboots.sentinel must be the whole path of a file, such as /var/run/reboot-required" }}
{{- end }}
{{- if and $values.eraser.enabled (not $values.images.enabled) }}
{{- fail "eraser.enabled needs images.enabled" }}
{{- end }}
{{- if and $values.images.enabled (eq $values.images.workerNamespace .Release.Namespace) }}
{{- fail "image workers need a namespace of their own" }}
{{- end }}
{{- range $values.policies }}
{{- $title := printf "the %s %s" .kind .name }}
{{- include "sexton.refuseNulls" (list (printf "%s: spec" $title) .spec) }}
{{- $feature := get (dict "NodePolicy" "nodes" "Maintenance" "nodes" "ImagePolicy" "images" "Notifier" "notifications") .kind }}
{{- if and $feature (not (get $values $feature).enabled) }}
{{- fail (printf "%s needs %s.enabled" $title $feature) }}
{{- else if and (or .spec.reboot (eq (toString .spec.action) "Reboot")) (not $values.reboots.enabled) }}
{{- fail (printf "%s needs reboots.enabled" $title) }}
{{- else if and (eq (toString .spec.action) "Restart") (not $values.restart.enabled) }}
{{- fail (printf "%s needs restart.enabled" $title) }}
{{- else if and .namespace (ne .kind "PodPolicy") }}
{{- fail (printf "%s has a namespace, and is for the whole cluster: use a PodPolicy, or a scope" $title) }}
{{- else if and $values.namespaceOnly (or (ne .kind "PodPolicy") (ne (.namespace | default $.Release.Namespace) $.Release.Namespace)) }}
{{- fail (printf "%s would be ignored: namespaceOnly heeds only the PodPolicies of its namespace" $title) }}
{{- end }}
{{- end }}
