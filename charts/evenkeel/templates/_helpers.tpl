{{/* Templates that take a component get (list $ "controllers") or (list $ "resctrl"). */}}

{{/* The longest suffix still leaves a Service's name within 63 characters. */}}
{{- define "evenkeel.name" -}}
{{ (first .).Release.Name | trunc 51 | trimSuffix "-" }}-{{ last . }}
{{- end }}

{{- define "evenkeel.selector" -}}
app.kubernetes.io/name: evenkeel
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "evenkeel.labels" -}}
{{ include "evenkeel.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* The output ends with the labels, so a caller can add more. */}}
{{- define "evenkeel.metadata" -}}
name: {{ include "evenkeel.name" . | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "evenkeel.labels" . | nindent 2 }}
{{- end }}

{{/* The controller modules that are on, as a YAML list, or nothing. */}}
{{- define "evenkeel.modules" -}}
{{- range list "agents" "notebooks" }}
{{- if (get $.Values.controllers .).enabled }}
- {{ . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "evenkeel.podMetadata" -}}
{{- $values := get (first .).Values (last .) -}}
labels:
  {{- merge (include "evenkeel.labels" . | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "evenkeel.podSpec" -}}
{{- $values := get (first .).Values (last .) -}}
enableServiceLinks: false
{{- range $field, $value := merge (pick (first .).Values "imagePullSecrets") (pick $values "nodeSelector" "affinity" "tolerations" "priorityClassName") }}
{{- if $value }}
{{ toYaml (dict $field $value) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "evenkeel.container" -}}
name: {{ last . }}
image: {{ include "evenkeel.image" (first .) | quote }}
imagePullPolicy: {{ (first .).Values.image.pullPolicy }}
resources:
  {{- (get (first .).Values (last .)).resources | default dict | toYaml | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
ports:
  - { name: metrics, containerPort: 8080 }
  - { name: probes, containerPort: 8081 }
startupProbe:
  httpGet: { path: /healthz, port: probes }
  periodSeconds: 1
  failureThreshold: 120
livenessProbe:
  httpGet: { path: /healthz, port: probes }
  timeoutSeconds: 5
readinessProbe:
  httpGet: { path: /readyz, port: probes }
  periodSeconds: 2
  timeoutSeconds: 5
{{- end }}

{{- define "evenkeel.image" -}}
{{- $image := .Values.image -}}
{{- /* YAML has read 1.0 as 1, and 0123 as 83. Only --set, which gives an int64, keeps a number as it was written. */ -}}
{{- if not (has (typeOf $image.tag) (list "string" "int64" "<nil>")) -}}
{{- fail "image.tag was read as a number, which may have changed it. Put it in quotes." -}}
{{- end -}}
{{- $tag := ternary (toString $image.tag) ($image.tag | default .Chart.AppVersion) (kindIs "int64" $image.tag) -}}
{{- print $image.repository (ternary (print ":" $tag) (print "@" $image.digest) (empty $image.digest)) -}}
{{- end }}
