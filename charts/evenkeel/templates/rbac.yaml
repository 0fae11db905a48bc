{{- /* A role and its binding: (list $ component name namespace rules). With no namespace they are cluster-wide. */}}
{{- define "evenkeel.grant" }}
{{- $self := list (first .) (index . 1) }}
{{- $name := index . 2 }}
{{- $namespace := index . 3 }}
{{- $role := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $name "labels" (include "evenkeel.labels" $self | fromYaml) }}
{{- if $namespace }}
{{- $_ := set $metadata "namespace" $namespace }}
{{- end }}
{{- with last . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- uniq . | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "evenkeel.name" $self | quote }}
    namespace: {{ (first $self).Release.Namespace | quote }}
{{- end }}
{{- end }}

{{- with include "evenkeel.modules" . | fromYamlArray }}
{{- $self := list $ "controllers" }}
{{- $name := include "evenkeel.name" $self }}
{{- $rules := $.Files.Get "generated/rules.yaml" | fromYaml }}
{{- $cluster := list }}
{{- $watched := list }}
{{- range . }}
{{- $cluster = concat $cluster (get $rules .).cluster }}
{{- $watched = concat $watched (get $rules .).watched }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "evenkeel.metadata" $self | nindent 2 }}
{{- include "evenkeel.grant" (list $ "controllers" (print $name "-lease") $.Release.Namespace $rules.lease) }}
{{- /* Cluster-wide names include the namespace, since releases in two namespaces can share a name. */}}
{{- $uniqueName := print "evenkeel:" $.Release.Namespace ":" $.Release.Name }}
{{- range $.Values.controllers.watchNamespaces }}
{{- include "evenkeel.grant" (list $ "controllers" $uniqueName . $watched) }}
{{- else }}
{{- $cluster = concat $cluster $watched }}
{{- end }}
{{- include "evenkeel.grant" (list $ "controllers" $uniqueName "" $cluster) }}
{{- end }}

{{- if and .Values.resctrl.enabled .Values.resctrl.podPriority }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "evenkeel.metadata" (list $ "resctrl") | nindent 2 }}
{{- $name := print "evenkeel:" $.Release.Namespace ":" $.Release.Name ":resctrl" }}
{{- $rules := list (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "get")) }}
{{- range .Values.resctrl.watchNamespaces | default (list "") }}
{{- include "evenkeel.grant" (list $ "resctrl" $name . $rules) }}
{{- end }}
{{- end }}
