{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "evenkeel.metadata" (list $ "dashboard") | nindent 2 }}
    {{- with .Values.monitoring.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  evenkeel.json: |
    {{- .Files.Get "dashboard.json" | nindent 4 }}
{{- end }}
