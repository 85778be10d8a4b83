# Example Prometheus rules for faulttraced, which they expect to be scraped as the job faulttrace.
groups:
  - name: faulttrace
    rules:
      - alert: CrashLoop
        expr: increase(faulttrace_program_crashes_total[10m]) >= 5
        labels: {severity: page}
        annotations:
          summary: '{{ $labels.exe }} keeps crashing on {{ $labels.instance }}'

      - alert: NewKindOfCrash
        expr: increase(faulttrace_new_groups_total[15m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: '{{ $labels.instance }} had a crash that it has not had before'

      - alert: FaulttraceDown
        expr: up{job="faulttrace"} == 0 or faulttrace_watching == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: 'Crashes on {{ $labels.instance }} are not being recorded'

      - alert: FaulttraceLosingCrashes
        expr: >-
          increase(faulttrace_dropped_crashes_total[15m]) > 0
          or increase(faulttrace_lost_records_total{stream="lifecycle"}[15m]) > 0
          or (increase(faulttrace_evicted_unshipped_crashes_total[15m]) > 0
              and faulttrace_fleet_configured == 1)
        labels: {severity: ticket}
        annotations:
          summary: 'Counts from {{ $labels.instance }} may be too low'

      - alert: FaulttraceStoreFailing
        expr: increase(faulttrace_store_errors_total[5m]) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: 'The store on {{ $labels.instance }} takes no crashes; is its disk full?'

      - alert: FaulttraceOutboxStuck
        expr: faulttrace_outbox_crashes > 0 and increase(faulttrace_shipped_crashes_total[30m]) == 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: 'The fleet lacks crashes from {{ $labels.instance }}'

      - alert: FaulttraceConfigRejected
        expr: faulttrace_config_last_reload_successful == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: '{{ $labels.instance }} still runs its old configuration'
