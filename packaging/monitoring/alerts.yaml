# Prometheus alert rules. `FanwireDown` expects the scrape jobs' names to start with `fanwire`.
groups:
  - name: fanwire-gateway
    rules:
      - alert: FanwireDown
        expr: up{job=~"fanwire.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: FanwirePortDown
        expr: fanwire_port_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The link of port {{ $labels.port }} on {{ $labels.instance }} is down."
      - alert: FanwireAdjacencyDown
        expr: fanwire_adjacency_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Port {{ $labels.port }} on {{ $labels.instance }} has no IS-IS neighbour."
      - alert: FanwireOverloaded
        expr: rate(fanwire_drops_total{reason=~"rx_missed|tx_full|no_buffer|worker_busy|link_refused"}[5m]) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} loses wanted packets as {{ $labels.reason }}."
      - alert: FanwireStreamBlocked
        expr: rate(fanwire_drops_total{reason=~"ttl_expired|source_check|too_big|bier_too_big|bier_unreachable|unknown_bift|unknown_vtep|vxlan_fragment|unresolved_next_hop"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops a stream as {{ $labels.reason }}. Run fanwire explain."
      - alert: FanwireWorkerBusy
        expr: rate(fanwire_worker_busy_seconds_total[5m]) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The worker on core {{ $labels.core }} of {{ $labels.instance }} has little idle time."
      - alert: FanwireBuffersLow
        expr: fanwire_buffers_in_use / fanwire_buffers > 0.95
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} on {{ $labels.instance }} is nearly empty."
      - alert: FanwireGroupsNearLimit
        expr: fanwire_port_groups / fanwire_port_groups_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Port {{ $labels.port }} on {{ $labels.instance }} is near limits.groups."
      - alert: FanwireSourcesNearLimit
        expr: fanwire_port_sources / fanwire_port_sources_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Port {{ $labels.port }} on {{ $labels.instance }} is near limits.sources."
      - alert: FanwireLspSpaceLow
        expr: fanwire_lsp_space_used_bytes / fanwire_lsp_space_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will soon have no room to advertise joins."
      - alert: FanwireAlarm
        expr: fanwire_alarm == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has the alarm {{ $labels.alarm }}. Run fanwire show alarms."
      - alert: FanwireReloadRefused
        expr: fanwire_last_reload_successful == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its file, and runs an earlier one."

  - name: fanwire-controller
    rules:
      - alert: FanwireGatewayBehind
        expr: fanwire_controller_confirmed_revision < fanwire_controller_offered_revision
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Gateway {{ $labels.gateway }} has not confirmed its newest state."
      - alert: FanwireChangeWithheld
        expr: fanwire_controller_withheld > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A change waits for a gateway to give up its older state."
