# docs/chart.md describes each value.
image:
  repository: localhost/evenkeel
  # Empty means the chart's appVersion.
  tag: ''
  # Overrides the tag.
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

crds:
  # Turn it off in every release but one.
  install: true

controllers:
  agents:
    enabled: true
  notebooks:
    enabled: true
  replicas: 2
  # With 1, one replica is the leader and the rest are standbys. With more, the replicas split the objects.
  shards: 1
  # Empty means all. Otherwise permissions are granted only in these, which must exist.
  watchNamespaces: []
  logLevel: info
  extraArgs: []
  env:
    # Such as JANGAR_CONTROLLER_CONFLICT_RETRY_ATTEMPTS: 0
    vars: {}
    # The container's envFrom.
    from: []
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 1Gi
  podDisruptionBudget:
    enabled: true
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: ''

resctrl:
  enabled: false
  # Mounts resctrl on each node that has not, from a privileged init container.
  mount: false
  # Which pods are monitored. Empty means all.
  watchNamespaces: []
  podSelector: ''
  # Serves waiting pods by priority. It lets the agent get pods from the API server.
  podPriority: false
  perDomain: false
  hostPaths:
    nriSocket: /var/run/nri/nri.sock
    resctrl: /sys/fs/resctrl
    cgroup: /sys/fs/cgroup
  logLevel: info
  extraArgs: []
  resources:
    requests:
      cpu: 10m
      memory: 80Mi
    limits:
      memory: 256Mi
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: ''

monitoring:
  # This and the alerts need the CRDs of the Prometheus operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    conflictPercent: 5
    parkedFor: 30m
    labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: '1'
