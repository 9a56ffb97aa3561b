# For `promtool test rules`. In each case the instance "bad" must alert, and "good" must not.
rule_files: [../../deploy/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'putpatch_upstream_errors_total{instance="bad",stage="connect"}', values: 0+30x40}
      - {series: 'putpatch_upstream_errors_total{instance="good",stage="body"}', values: 0+0x20 50+0x20}
      - {series: 'putpatch_lookups_total{instance="bad",lookup="object",result="forbidden"}', values: 0+1x40}
      - {series: 'putpatch_lookups_total{instance="good",lookup="object",result="not_found"}', values: 0+9x40}
      - {series: 'putpatch_requests_total{instance="bad",verb="GET",code="200"}', values: 0+0x40}
      - {series: 'putpatch_open_watches{instance="bad"}', values: 0+0x40}
      - {series: 'putpatch_requests_total{instance="good",verb="GET",code="200"}', values: 5+0x40}
      - {series: 'putpatch_open_watches{instance="good"}', values: 2+0x40}
      - {series: 'putpatch_respelled_anyway_total{instance="bad",resource="widgets"}', values: 0+0x20 1+0x20}
      - {series: 'putpatch_respelled_anyway_total{instance="good",resource="widgets"}', values: 0+0x40}
      - {series: 'putpatch_repeated_writes_total{instance="bad",resource="widgets"}', values: 0+600x40}
      - {series: 'putpatch_repeated_writes_total{instance="good",resource="widgets"}', values: 0+1x40}
      - {series: 'putpatch_writes_without_schema_total{instance="bad",resource="widgets"}', values: 0+0x20 1+0x20}
      - {series: 'putpatch_writes_without_schema_total{instance="good",resource="widgets"}', values: 0+0x40}
      - {series: 'putpatch_others_entries_total{instance="bad",resource="widgets",fate="erased"}', values: 0+1x40}
      - {series: 'putpatch_others_entries_total{instance="good",resource="widgets",fate="erased"}', values: 0+0x25 20+0x15}
      - {series: 'putpatch_others_entries_total{instance="good",resource="widgets",fate="kept"}', values: 0+9x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: PutpatchFightOverEntries
        exp_alerts:
          - exp_labels: {instance: bad, resource: widgets, severity: warning}
            exp_annotations:
              summary: "A controller keeps undoing what others put on widgets."
              runbook_url: docs/alerts.md#putpatchfightoverentries
      - eval_time: 35m
        alertname: PutpatchWritesWithoutSchema
        exp_alerts:
          - exp_labels: {instance: bad, resource: widgets, severity: warning}
            exp_annotations:
              summary: "Writes to widgets are decided without a schema, so their spellings are not protected."
              runbook_url: docs/alerts.md#putpatchwriteswithoutschema
      - eval_time: 35m
        alertname: PutpatchUpstreamErrors
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: bad keeps failing to reach the apiserver.
              runbook_url: docs/alerts.md#putpatchupstreamerrors
      - eval_time: 35m
        alertname: PutpatchWritesUnprotected
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "Lookups fail on bad, so writes are forwarded as they are."
              runbook_url: docs/alerts.md#putpatchwritesunprotected
      - eval_time: 35m
        alertname: PutpatchBypassed
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "bad gets no traffic, so its controller may be bypassing it."
              runbook_url: docs/alerts.md#putpatchbypassed
      - eval_time: 35m
        alertname: PutpatchRespelledAnyway
        exp_alerts:
          - exp_labels: {instance: bad, resource: widgets, severity: warning}
            exp_annotations:
              summary: Protected values of widgets come back respelled.
              runbook_url: docs/alerts.md#putpatchrespelledanyway
      - eval_time: 35m
        alertname: PutpatchWriteLoop
        exp_alerts:
          - exp_labels: {instance: bad, resource: widgets, severity: warning}
            exp_annotations:
              summary: A controller keeps sending a change to widgets that putpatch leaves out.
              runbook_url: docs/alerts.md#putpatchwriteloop
  # A first burst: the series of "bad" are above zero when they are first scraped. Those of "good" have been for long.
  - interval: 1m
    input_series:
      - {series: 'putpatch_fields_taken_total{instance="bad",resource="widgets"}', values: _x50 20+0x10}
      - {series: 'putpatch_fields_taken_total{instance="good",resource="widgets"}', values: 20+0x60}
      - {series: 'putpatch_writes_without_schema_total{instance="bad",resource="widgets"}', values: _x50 20+0x10}
      - {series: 'putpatch_writes_without_schema_total{instance="good",resource="widgets"}', values: 20+0x60}
      - {series: 'putpatch_respelled_anyway_total{instance="bad",resource="widgets"}', values: _x50 20+0x10}
      - {series: 'putpatch_respelled_anyway_total{instance="good",resource="widgets"}', values: 20+0x60}
      - {series: 'putpatch_lookups_total{instance="bad",lookup="object",result="timeout"}', values: _x50 20+0x10}
      - {series: 'putpatch_lookups_total{instance="good",lookup="object",result="timeout"}', values: 20+0x60}
      - {series: 'putpatch_upstream_errors_total{instance="bad",stage="tls"}', values: _x40 20+20x20}
      - {series: 'putpatch_repeated_writes_total{instance="bad",resource="widgets"}', values: _x40 20+20x20}
      - {series: 'putpatch_requests_total{instance="good",verb="GET",code="200"}', values: _x50 20+0x10}
      - {series: 'putpatch_open_watches{instance="good"}', values: 0+0x60}
      - {series: 'putpatch_build_info{instance="bad"}', values: 1+0x20}
      - {series: 'up{instance="bad"}', values: 1+0x20 0+0x40}
      - {series: 'up{instance="good"}', values: 0+0x60}
    alert_rule_test:
      - eval_time: 58m
        alertname: PutpatchFieldsTaken
        exp_alerts:
          - exp_labels: {instance: bad, resource: widgets, severity: warning}
            exp_annotations:
              summary: "A controller has taken fields of widgets, so their next apply may conflict."
              runbook_url: docs/alerts.md#putpatchfieldstaken
      - eval_time: 58m
        alertname: PutpatchWritesWithoutSchema
        exp_alerts:
          - exp_labels: {instance: bad, resource: widgets, severity: warning}
            exp_annotations:
              summary: "Writes to widgets are decided without a schema, so their spellings are not protected."
              runbook_url: docs/alerts.md#putpatchwriteswithoutschema
      - eval_time: 58m
        alertname: PutpatchRespelledAnyway
        exp_alerts:
          - exp_labels: {instance: bad, resource: widgets, severity: warning}
            exp_annotations:
              summary: "Protected values of widgets come back respelled."
              runbook_url: docs/alerts.md#putpatchrespelledanyway
      - eval_time: 58m
        alertname: PutpatchWritesUnprotected
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "Lookups fail on bad, so writes are forwarded as they are."
              runbook_url: docs/alerts.md#putpatchwritesunprotected
      - eval_time: 58m
        alertname: PutpatchUpstreamErrors
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "bad keeps failing to reach the apiserver."
              runbook_url: docs/alerts.md#putpatchupstreamerrors
      - eval_time: 58m
        alertname: PutpatchWriteLoop
        exp_alerts:
          - exp_labels: {instance: bad, resource: widgets, severity: warning}
            exp_annotations:
              summary: "A controller keeps sending a change to widgets that putpatch leaves out."
              runbook_url: docs/alerts.md#putpatchwriteloop
      - eval_time: 58m
        alertname: PutpatchDown
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: "bad does not answer, so its controller may be cut off from the apiserver."
              runbook_url: docs/alerts.md#putpatchdown
      - {eval_time: 58m, alertname: PutpatchBypassed, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'putpatch_types_missing{instance="bad"}', values: 1+0x20}
      - {series: 'putpatch_types_missing{instance="good"}', values: 1+0x9 0+0x10}
      - {series: 'putpatch_config_refused{instance="bad"}', values: 0+0x9 1+0x10}
      - {series: 'putpatch_config_refused{instance="good"}', values: 0+0x17 1+0x2}
    alert_rule_test:
      - eval_time: 20m
        alertname: PutpatchTypesMissing
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "bad was told to read its controller's Go types, and has none."
              runbook_url: docs/alerts.md#putpatchtypesmissing
      - eval_time: 20m
        alertname: PutpatchConfigRefused
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "bad cannot use its config file."
              runbook_url: docs/alerts.md#putpatchconfigrefused

  - interval: 1m
    input_series:
      - {series: 'putpatch_write_patterns_total{resource="bad",pattern="stamp"}', values: 0+9x30}
      - {series: 'putpatch_write_patterns_total{resource="idle",pattern="noop"}', values: 0+9x30}
      - {series: 'putpatch_write_patterns_total{resource="once",pattern="flip"}', values: 0 99+0x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: PutpatchObjectKeepsChanging
        exp_alerts:
          - exp_labels: {resource: bad, pattern: stamp, severity: warning}
            exp_annotations:
              summary: "A controller keeps rewriting bad, in the pattern stamp."
              runbook_url: docs/alerts.md#putpatchobjectkeepschanging
