# Prometheus alert rules. docs/alerts.md says what to do about each.
#
# A series can be above zero when it is first scraped, and increase() misses that step. So a series that did not exist
# at the start of a range counts with its whole value.
groups:
  - name: putpatch
    rules:
      - alert: PutpatchUpstreamErrors
        expr: sum without (stage) (rate(putpatch_upstream_errors_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing to reach the apiserver."
          runbook_url: docs/alerts.md#putpatchupstreamerrors
      - alert: PutpatchWritesUnprotected
        expr: |
          sum without (lookup, result) (
            (max_over_time(putpatch_lookups_total{lookup=~"object|schema", result=~"forbidden|timeout|busy|failed"}[15m])
              unless putpatch_lookups_total offset 15m)
            or increase(putpatch_lookups_total{lookup=~"object|schema", result=~"forbidden|timeout|busy|failed"}[15m])
          ) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Lookups fail on {{ $labels.instance }}, so writes are forwarded as they are."
          runbook_url: docs/alerts.md#putpatchwritesunprotected
      - alert: PutpatchWritesWithoutSchema
        expr: |
          ((max_over_time(putpatch_writes_without_schema_total[30m]) unless putpatch_writes_without_schema_total offset 30m)
            or increase(putpatch_writes_without_schema_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Writes to {{ $labels.resource }} are decided without a schema, so their spellings are not protected."
          runbook_url: docs/alerts.md#putpatchwriteswithoutschema
      - alert: PutpatchBypassed
        expr: sum without (verb, code) (increase(putpatch_requests_total[15m])) == 0 and putpatch_open_watches == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets no traffic, so its controller may be bypassing it."
          runbook_url: docs/alerts.md#putpatchbypassed
      - alert: PutpatchRespelledAnyway
        expr: |
          ((max_over_time(putpatch_respelled_anyway_total[30m]) unless putpatch_respelled_anyway_total offset 30m)
            or increase(putpatch_respelled_anyway_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Protected values of {{ $labels.resource }} come back respelled."
          runbook_url: docs/alerts.md#putpatchrespelledanyway
      - alert: PutpatchWriteLoop
        expr: rate(putpatch_repeated_writes_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A controller keeps sending a change to {{ $labels.resource }} that putpatch leaves out."
          runbook_url: docs/alerts.md#putpatchwriteloop
      - alert: PutpatchFieldsTaken
        expr: |
          ((max_over_time(putpatch_fields_taken_total[30m]) unless putpatch_fields_taken_total offset 30m)
            or increase(putpatch_fields_taken_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A controller has taken fields of {{ $labels.resource }}, so their next apply may conflict."
          runbook_url: docs/alerts.md#putpatchfieldstaken
      - alert: PutpatchFightOverEntries
        expr: sum without (fate) (increase(putpatch_others_entries_total{fate=~"erased|overwritten"}[15m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A controller keeps undoing what others put on {{ $labels.resource }}."
          runbook_url: docs/alerts.md#putpatchfightoverentries
      - alert: PutpatchObjectKeepsChanging
        expr: increase(putpatch_write_patterns_total{pattern!="noop"}[10m]) > 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A controller keeps rewriting {{ $labels.resource }}, in the pattern {{ $labels.pattern }}."
          runbook_url: docs/alerts.md#putpatchobjectkeepschanging
      - alert: PutpatchTypesMissing
        expr: putpatch_types_missing > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} was told to read its controller's Go types, and has none."
          runbook_url: docs/alerts.md#putpatchtypesmissing
      - alert: PutpatchConfigRefused
        expr: putpatch_config_refused > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its config file."
          runbook_url: docs/alerts.md#putpatchconfigrefused
      - alert: PutpatchDown
        expr: |
          up{container="putpatch"} == 0
            or (up == 0 and on (job, instance) max_over_time(putpatch_build_info[1d]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, so its controller may be cut off from the apiserver."
          runbook_url: docs/alerts.md#putpatchdown
