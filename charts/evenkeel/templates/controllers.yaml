{{- $modules := include "evenkeel.modules" . | fromYamlArray }}
{{- $self := list $ "controllers" }}
{{- $name := include "evenkeel.name" $self }}
{{- if not (or $modules .Values.resctrl.enabled) }}
{{- fail "Nothing would be installed. Turn on controllers.agents, controllers.notebooks or resctrl." }}
{{- end }}
{{- if $modules }}
{{- with .Values.controllers }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "evenkeel.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .replicas }}
  # A new pod warms its caches as a standby before an old one stops.
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "evenkeel.selector" $self | nindent 6 }}
  template:
    metadata:
      {{- include "evenkeel.podMetadata" $self | nindent 6 }}
    spec:
      {{- include "evenkeel.podSpec" $self | nindent 6 }}
      serviceAccountName: {{ quote $name }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "evenkeel.selector" $self | nindent 14 }}
      containers:
        - {{ include "evenkeel.container" $self | indent 10 | trim }}
          args:
            - run
            {{- toYaml $modules | nindent 12 }}
            # Even one replica overlaps with another during an upgrade.
            - --leader-elect
            # The default name would change when a controller is switched on or off, and both pods would lead.
            - --leader-election-id={{ $name }}
            {{- if gt (int .shards) 1 }}
            - --shards={{ int .shards }}
            {{- end }}
            - --log-level={{ .logLevel }}
            {{- range .watchNamespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- range .extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- /* JSON keeps a 0 and writes no 1e+06. Kubernetes reads $$ as $, and would expand a plain $(NAME). */}}
            {{- range $variable, $value := .env.vars }}
            {{- if not (kindIs "invalid" $value) }}
            - name: {{ quote $variable }}
              value: {{ ternary $value (toRawJson $value) (kindIs "string" $value) | replace "$" "$$" | quote }}
            {{- end }}
            {{- end }}
          {{- with .env.from }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
{{- if .podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "evenkeel.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "evenkeel.selector" $self | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
