# Prometheus rules for what `podfit audit -o prometheus` writes.
groups:
  - name: podfit
    rules:
      - alert: PodfitSpreadSkewed
        expr: podfit_spread_skew > podfit_spread_max_skew
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.workload }} has a skew of {{ $value }} over {{ $labels.topology_key }}"
      - alert: PodfitHeadroomLow
        expr: podfit_headroom_ratio{resource=~"cpu|memory"} < 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of the cluster's {{ $labels.resource }} is free"
      - alert: PodfitAuditErrors
        expr: podfit_findings{severity="error"} > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "podfit audit --rule {{ $labels.rule }} has findings"
      - alert: PodfitAuditStale
        expr: time() - node_textfile_mtime_seconds{file=~".*podfit.prom"} > 7200
        labels: {severity: warning}
        annotations:
          summary: "podfit audit has not run for two hours"
