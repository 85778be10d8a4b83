# Example Prometheus rules for faulttraced, which they expect to be scraped as the job faulttrace.
# increase() does not count the first value of a series, which is not 0 if crashes came before the
# first scrape, or for a program that had not crashed before. So some rules also take the value
# itself: while the daemon has just started, or while the series is new.
groups:
  - name: faulttrace
    rules:
      - alert: CrashLoop
        expr: >-
          increase(faulttrace_program_crashes_total[10m]) >= 5
          or (faulttrace_program_crashes_total >= 5
              and on (instance) time() - faulttrace_start_time_seconds < 600)
          or (faulttrace_program_crashes_total >= 5
              unless faulttrace_program_crashes_total offset 10m
              unless on (instance) (faulttrace_watching unless faulttrace_watching offset 10m))
        labels: {severity: page}
        annotations:
          summary: '{{ $labels.exe }} keeps crashing on {{ $labels.instance }}'

      - alert: NewKindOfCrash
        expr: >-
          increase(faulttrace_new_groups_total[15m]) > 0
          or (faulttrace_new_groups_total > 0 and time() - faulttrace_start_time_seconds < 900)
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
          or increase(faulttrace_store_removals_total[15m]) > 0
          or increase(faulttrace_lost_records_total{stream="lifecycle"}[15m]) > 0
          or ((faulttrace_dropped_crashes_total > 0
               or faulttrace_lost_records_total{stream="lifecycle"} > 0)
              and on (instance) time() - faulttrace_start_time_seconds < 900)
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

      - alert: FaulttraceExportStuck
        expr: >-
          faulttrace_export_refused_crashes{destination!="fleet"} > 0
          or (faulttrace_export_waiting_crashes{destination!="fleet"} > 0
              and increase(faulttrace_export_errors_total[5m]) > 0)
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: '[{{ $labels.destination }}] lacks crashes from {{ $labels.instance }}'

      - alert: FaulttraceConfigRejected
        expr: faulttrace_config_last_reload_successful == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: '{{ $labels.instance }} still runs its old configuration'
