{{- if include "putpatch.isWanted" (dict "root" . "enabled" .Values.alerts.enabled "kind" "PrometheusRule") }}
{{- $alerts := fromYaml (.Files.Get "files/alerts.yaml") }}
{{- $base := trimSuffix "/" .Values.alerts.runbookBaseUrl }}
{{- range $alerts.groups }}
  {{- range .rules }}
    {{- if $base }}
      {{- $_ := set .annotations "runbook_url" (print $base "/" .annotations.runbook_url) }}
    {{- else }}
      {{- $_ := unset .annotations "runbook_url" }}
    {{- end }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: putpatch
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ toJson (merge dict .Values.alerts.labels (default dict .Values.commonLabels)) }}
spec:
  {{- toYaml $alerts | nindent 2 }}
{{- end }}
