{{- $alerts := .Values.monitoring.alerts }}
{{- if $alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "evenkeel.metadata" (list $ "alerts") | nindent 2 }}
    {{- with $alerts.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    {{- if include "evenkeel.modules" . }}
    {{- $job := include "evenkeel.name" (list $ "controllers") }}
    {{- $ours := printf "{namespace=%q, job=%q}" .Release.Namespace $job }}
    {{- $controller := "{{ $labels.controller }}" }}
    - name: evenkeel-controllers
      rules:
        # Where `for` is longer than the range, one burst cannot fire the alert.
        - alert: EvenkeelConflictRateHigh
          expr: |
            100 * sum by (namespace, job, controller) (rate(evenkeel_conflicts_total{{ $ours }}[10m]))
              / sum by (namespace, job, controller) (rate(controller_runtime_reconcile_total{{ $ours }}[10m]))
              > {{ $alerts.conflictPercent }}
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: "{{ $controller }} meets conflicts in over {{ $alerts.conflictPercent }}% of its reconciles."
            description: Something else keeps writing the same objects. The log lines with "Conflict" name them.
        - alert: EvenkeelConflictRetriesExhausted
          expr: |
            sum by (namespace, job, controller) (increase(evenkeel_conflict_retries_exhausted_total{{ $ours }}[10m])) > 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: "{{ $controller }} keeps using up its conflict retries."
            description: The objects are requeued and do not fail, but they are late. Slow the other writer down.
        - alert: EvenkeelRetriesExhausted
          expr: |
            sum by (namespace, job, controller) (increase(evenkeel_retries_exhausted_total{{ $ours }}[15m])) > 0
          labels: { severity: warning }
          annotations:
            summary: "{{ $controller }} has given up on an object."
            description: It is Stalled until its spec changes. "evenkeel why KIND/NAME" gives the last error.
        - alert: EvenkeelParkedTooLong
          expr: |
            max by (namespace, job, controller) (evenkeel_parked_objects{{ $ours }}) > 0
          for: {{ $alerts.parkedFor }}
          labels: { severity: warning }
          annotations:
            summary: "{{ $controller }} has had objects waiting for capacity for {{ $alerts.parkedFor }}."
            description: Raise the quota or the limit. "evenkeel why KIND/NAME" names the pool.
        - alert: EvenkeelNoLeader
          expr: |
            absent(leader_election_master_status{{ $ours }} == 1)
          for: 5m
          labels: { severity: critical, namespace: {{ quote .Release.Namespace }}, job: {{ quote $job }} }
          annotations:
            summary: No replica holds the lease, so nothing is reconciled.
            description: The pods are down, are not scraped, or cannot reach the API server. See their logs.
        - alert: EvenkeelShardNotHeld
          expr: |
            max by (namespace, job, name) (leader_election_master_status{{ $ours }}) == 0
              and on (name) leader_election_master_status{name=~".+-shard-[0-9]+"}
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: "No replica holds {{ "{{ $labels.name }}" }}, so its objects are not reconciled."
            description: The replicas cannot take that Lease, cannot list their objects, or are not scraped. See their logs.
        - alert: EvenkeelListFailing
          expr: |
            max by (namespace, job, resource) (evenkeel_list_failing{{ $ours }}) == 1
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: "A replica cannot list {{ "{{ $labels.resource }}" }}, so it sees no change to them."
            description: The log line "A watch failed" has the cause, such as a conversion webhook that is down.
    {{- end }}
    {{- if .Values.resctrl.enabled }}
    {{- $ours := printf "{namespace=%q, job=%q}" .Release.Namespace (include "evenkeel.name" (list $ "resctrl")) }}
    - name: evenkeel-resctrl
      rules:
        - alert: EvenkeelResctrlPodsWaiting
          expr: |
            evenkeel_resctrl_pods_waiting{{ $ours }} > 0
          for: {{ $alerts.parkedFor }}
          labels: { severity: info }
          annotations:
            summary: "{{ "{{ $labels.node }}" }} has had pods with no monitoring group for {{ $alerts.parkedFor }}."
            description: They run, but are not measured. Usually the node has more pods than RMIDs.
    {{- end }}
{{- end }}
