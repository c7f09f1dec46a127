rule_files: [../../../../charts/sexton/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy install, with one passing failure and what people have asked to keep
    interval: 1m
    input_series:
      - {series: 'sexton_leader{state_namespace="sexton-system", pod="a"}', values: 1x30 0x90}
      - {series: 'sexton_leader{state_namespace="sexton-system", pod="b"}', values: 0x32 1x88}
      - {series: 'sexton_cache_stale_seconds{topic="pods"}', values: 0x10 60 120 0x108}
      - {series: 'sexton_removals_total{kind="Pod", policy="p", action="Evict", outcome="Removed"}', values: 0+5x120}
      - {series: 'sexton_held_back{kind="Pod", policy="p", dry_run="false", verdict="Block", reason="PodDisruptionBudget"}', values: 3x120}
      - {series: 'sexton_removals_total{kind="Pod", policy="p", outcome="Unknown"}', values: _x20 1x100}
      - {series: 'sexton_held_back{kind="Pod", policy="p", dry_run="false", verdict="Block", reason="Keep"}', values: 3x120}
      - {series: 'sexton_held_back{kind="Pod", policy="p", dry_run="false", verdict="Defer", reason="Budget"}', values: 3x120}
      - {series: 'sexton_held_back{kind="Pod", policy="q", dry_run="true", verdict="Block", reason="Ownerless"}', values: 3x120}
      - {series: 'sexton_resource_ready{kind="PodPolicy", name="r", state="Suspended"}', values: 0x120}
      - {series: sexton_paused, values: 1x120}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: not running
    interval: 1m
    input_series:
      - {series: 'sexton_leader{state_namespace="sexton-system"}', values: 1x10 0x20 stale}
      - {series: 'sexton_leader{state_namespace="another"}', values: 1x60}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 19m, exp_samples: []}
      - &not-running
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 22m
        exp_samples: [{labels: '{alertname="SextonNotRunning"}', value: 1}]
      - {<<: *not-running, eval_time: 1h}

  - name: everything else that can go wrong
    interval: 1m
    input_series:
      - {series: 'sexton_leader{state_namespace="sexton-system"}', values: 1x1500}
      - {series: 'sexton_cache_stale_seconds{topic="pods"}', values: 0+60x70}
      - {series: 'sexton_removals_total{kind="Pod", policy="p", outcome="Failed"}', values: _x40 1+1x30}
      - {series: 'sexton_image_runs_total{policy="i", outcome="Failed"}', values: _x50 1x20}
      - {series: 'sexton_held_back{kind="Pod", policy="p", dry_run="false", verdict="Block", reason="PodDisruptionBudget"}', values: 2x70}
      - {series: 'sexton_held_back{kind="Node", policy="n", dry_run="false", verdict="Defer", reason="BackedOff"}', values: 1x70}
      - {series: 'sexton_resource_ready{kind="Budget", name="b", state="Invalid"}', values: 0x70}
      - {series: sexton_paused, values: 1x1500}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="SextonBlocked"}', value: 2}
          - {labels: '{alertname="SextonCacheStale"}', value: 1}
          - {labels: '{alertname="SextonPolicyStopped"}', value: 1}
          - {labels: '{alertname="SextonRemovalsFailing"}', value: 1}
          - {labels: '{alertname="SextonRunFailed"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1450m
        exp_samples: [{labels: '{alertname="SextonPausedForADay"}', value: 1}]
    alert_rule_test:
      - alertname: SextonRemovalsFailing
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, kind: Pod, policy: p}
            exp_annotations: {summary: Removals by the policy p keep failing. The log says why.}
