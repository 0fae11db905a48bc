{{- $monitor := .Values.monitoring.serviceMonitor }}
{{- range $component, $runs := dict "controllers" (include "evenkeel.modules" .) "resctrl" .Values.resctrl.enabled }}
{{- $self := list $ $component }}
{{- if and $runs $monitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "evenkeel.metadata" $self | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "evenkeel.selector" $self | nindent 4 }}
  ports:
    - { name: metrics, port: 8080, targetPort: metrics }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "evenkeel.metadata" $self | nindent 2 }}
    {{- with $monitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "evenkeel.selector" $self | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $monitor.interval }}
      {{- if eq $component "resctrl" }}
      # The namespace and pod of a series are those of the pod that was measured.
      honorLabels: true
      relabelings:
        - { action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node }
      {{- end }}
{{- end }}
{{- end }}
