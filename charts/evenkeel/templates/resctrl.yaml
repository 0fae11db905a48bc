{{- $self := list $ "resctrl" }}
{{- if .Values.resctrl.enabled }}
{{- with .Values.resctrl }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "evenkeel.metadata" $self | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "evenkeel.selector" $self | nindent 6 }}
  template:
    metadata:
      {{- include "evenkeel.podMetadata" $self | nindent 6 }}
    spec:
      {{- include "evenkeel.podSpec" $self | nindent 6 }}
      {{- if .podPriority }}
      serviceAccountName: {{ include "evenkeel.name" $self | quote }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      # resctrl takes thread ids in the writer's PID namespace.
      hostPID: true
      {{- if .mount }}
      initContainers:
        - name: mount
          image: {{ include "evenkeel.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [sh, -c, 'test -d /host/resctrl/info || mount -t resctrl resctrl /host/resctrl']
          resources:
            {{- toYaml .resources | nindent 12 }}
          securityContext: { runAsUser: 0, privileged: true }
          volumeMounts:
            # The mount must reach the host, or it would end with this container.
            - { name: resctrl, mountPath: /host/resctrl, mountPropagation: Bidirectional }
      {{- end }}
      containers:
        - {{ include "evenkeel.container" $self | indent 10 | trim }}
          args:
            - resctrl
            - {{ print "--nri-socket=/host/nri/" (base .hostPaths.nriSocket) | quote }}
            - --resctrl-root=/host/resctrl
            - --cgroup-root=/host/cgroup
            - --log-level={{ .logLevel }}
            {{- range .watchNamespaces }}
            - {{ print "--watch-namespace=" . | quote }}
            {{- end }}
            {{- with .podSelector }}
            - {{ print "--pod-selector=" . | quote }}
            {{- end }}
            {{- if .podPriority }}
            - --pod-priority
            {{- end }}
            {{- if .perDomain }}
            - --per-domain
            {{- end }}
            {{- range .extraArgs }}
            - {{ quote . }}
            {{- end }}
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # mon_groups has mode 0555.
            capabilities: { drop: [ALL], add: [DAC_OVERRIDE] }
            appArmorProfile: { type: Unconfined }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: nri, mountPath: /host/nri, readOnly: true }
            - { name: resctrl, mountPath: /host/resctrl }
            - { name: cgroup, mountPath: /host/cgroup, readOnly: true }
      volumes:
        # Mount the folder, because the runtime replaces the socket at each start.
        - name: nri
          hostPath: { path: {{ dir .hostPaths.nriSocket | quote }}, type: Directory }
        - name: resctrl
          hostPath: { path: {{ quote .hostPaths.resctrl }}, type: Directory }
        - name: cgroup
          hostPath: { path: {{ quote .hostPaths.cgroup }}, type: Directory }
{{- end }}
{{- end }}
