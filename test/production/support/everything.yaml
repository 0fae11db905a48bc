# Values that switch on every part of the chart.
resctrl:
  enabled: true
monitoring:
  serviceMonitor:
    enabled: true
  alerts:
    enabled: true
  dashboard:
    enabled: true
