groups:
  - name: sexton
    rules:
      - alert: SextonNotRunning
        expr: absent(sexton_leader{state_namespace="sexton-system"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica of Sexton in sexton-system is acting.
      - alert: SextonCacheStale
        expr: max by (topic) (sexton_cache_stale_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: "Sexton cannot watch {{ $labels.topic }}, and holds back what depends on that."
      - alert: SextonPolicyStopped
        expr: max by (kind, namespace, name, state) (sexton_resource_ready{state!~"Suspended|Paused"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} is {{ $labels.state }}. Its status says why."
      # A counter's first failure is a series that was not there before, which `increase` does not see.
      - alert: SextonRemovalsFailing
        expr: >-
          sum by (kind, policy) (
            increase(sexton_removals_total{outcome=~"Failed|Unknown"}[10m]) > 0
            or sexton_removals_total{outcome=~"Failed|Unknown"} unless sexton_removals_total offset 10m
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Removals by the policy {{ $labels.policy }} keep failing. The log says why."
      - alert: SextonRunFailed
        expr: >-
          sum by (policy) (
            increase(sexton_image_runs_total{outcome="Failed"}[1h]) > 0
            or sexton_image_runs_total{outcome="Failed"} unless sexton_image_runs_total offset 1h
          )
        labels: {severity: warning}
        annotations:
          summary: "An image run of the policy {{ $labels.policy }} has failed. Its ImageRun says where."
      # What somebody has asked to keep is not news, and neither is a queue at a PodDisruptionBudget that moves.
      - alert: SextonBlocked
        expr: >-
          sum by (kind, policy, reason) (
            sexton_held_back{dry_run="false", verdict="Block", reason!~"Keep|KeepNewest|DoNotDisrupt|MirrorPod|OwnPod|MinNodes|GroupMinimum|SmallSaving"}
            or sexton_held_back{dry_run="false", reason=~"BackedOff|LedgerFull"}
          ) > 0
          unless label_replace(
            sum by (kind, policy) (increase(sexton_removals_total{action="Evict", outcome="Removed"}[1h])) > 0,
            "reason", "PodDisruptionBudget", "", ""
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The policy {{ $labels.policy }} has been held back by {{ $labels.reason }} for an hour. `sexton plan` says where."
      - alert: SextonPausedForADay
        expr: max(sexton_paused) == 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: Sexton is still paused. `sexton resume` lifts that.
