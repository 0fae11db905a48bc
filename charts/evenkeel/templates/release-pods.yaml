{{- if .Values.controllers.agents.enabled }}
{{- $self := list $ "release-pods" }}
{{- $controllers := list $ "controllers" }}
# An agent's pod has a finalizer until its result is read. This keeps a drain from waiting for controllers that are down.
apiVersion: batch/v1
kind: CronJob
metadata:
  # A CronJob's name has at most 52 characters.
  name: {{ print (.Release.Name | trunc 39 | trimSuffix "-") "-release-pods" | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "evenkeel.labels" $self | nindent 4 }}
spec:
  schedule: '*/5 * * * *'
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 0
  jobTemplate:
    spec:
      template:
        metadata:
          {{- $metadata := include "evenkeel.podMetadata" $controllers | fromYaml }}
          {{- /* Its own component, so that no selector of the controllers matches it. */}}
          {{- $_ := set $metadata.labels "app.kubernetes.io/component" "release-pods" }}
          {{- toYaml $metadata | nindent 10 }}
        spec:
          {{- include "evenkeel.podSpec" $controllers | nindent 10 }}
          restartPolicy: Never
          serviceAccountName: {{ include "evenkeel.name" $controllers | quote }}
          securityContext:
            runAsNonRoot: true
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: release-pods
              image: {{ include "evenkeel.image" $ | quote }}
              imagePullPolicy: {{ $.Values.image.pullPolicy }}
              args:
                - agent
                - release-pods
                {{- range .Values.controllers.watchNamespaces }}
                - --watch-namespace={{ . }}
                {{- end }}
              resources:
                {{- $.Values.controllers.resources | default dict | toYaml | nindent 16 }}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
{{- end }}
