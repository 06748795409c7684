groups:
  - name: hivelet
    rules:
      - alert: HiveletGatewayDown
        expr: absent(up{job="hivelet-gateway"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway is up, so no run can start or continue. See its pods.
      - alert: HiveletGuardianDown
        expr: absent(up{job="hivelet-guardian"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No guardian is up, so no manifest is admitted and no zombie starts. See its pods.
      - alert: HiveletNoOperator
        expr: absent(hivelet_operator_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No operator holds the Lease, so manifests have no effect and agents do not scale. See its log.
      - alert: HiveletStoreDown
        expr: sum(rate(hivelet_store_failures_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A gateway cannot reach Redis. See Redis's pod, and the gateway's log.
      - alert: HiveletStoreNearlyFull
        expr: max(hivelet_store_bytes{kind="used"}) / (max(hivelet_store_bytes{kind="max"}) > 0) > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A full Redis refuses new runs. Raise redis.maxMemory, or lower gateway.retentionSeconds.
      - alert: HiveletTasksStuck
        expr: max(hivelet_backlog{of="tasks"}) > 0 unless sum(rate(hivelet_tasks_total[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Tasks are queued, and none is finishing. `hivelet runs show` says what blocks a run.
      - alert: HiveletRunsFailing
        expr: sum(rate(hivelet_runs_total{state="failed"}[15m])) / sum(rate(hivelet_runs_total[15m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the runs fail. See `hivelet runs list --state failed`.
      - alert: HiveletModelsFailing
        expr: sum(rate(hivelet_model_calls_total{outcome="failed"}[10m])) / sum(rate(hivelet_model_calls_total[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the model calls fail. See the provider, and its key.
      - alert: HiveletReconcilesFailing
        expr: sum(rate(hivelet_reconciles_total{outcome="failed"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator keeps failing at something. See its log.
