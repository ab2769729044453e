# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a rolling restart, a paused queue and another program's outage raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="ferry", instance="n1"}', values: 1+0x4 0 1+0x20}
      - {series: 'up{job="ferry", instance="n2"}', values: 1+0x6 0 1+0x18}
      - {series: 'up{job="database", instance="db"}', values: 0+0x25}
      - {series: 'ferry_raft_leader{job="ferry", instance="n1"}', values: 1+0x4 stale 0 1+0x19}
      - {series: 'ferry_raft_leader{job="ferry", instance="n2"}', values: 0+0x4 1 1 stale 0+0x18}
      - {series: 'ferry_raft_elections_total{job="ferry", instance="n1"}', values: 1+0x4 stale 1 2+0x19}
      - {series: 'ferry_node_ready{job="ferry", instance="n1"}', values: 1+0x4 stale 0 1+0x19}
      - {series: 'ferry_node_alarm{job="ferry", instance="n1", resource="disk"}', values: 0+0x25}
      - {series: 'ferry_node_disk_free_bytes{job="ferry", instance="n1"}', values: 20+0x25}
      - {series: 'ferry_node_disk_size_bytes{job="ferry", instance="n1"}', values: 100+0x25}
      - {series: 'ferry_node_fsync_seconds_bucket{job="ferry", instance="n1", le="0.128"}', values: 0+1000x25}
      - {series: 'ferry_node_fsync_seconds_bucket{job="ferry", instance="n1", le="+Inf"}', values: 0+1001x25}
      - {series: 'ferry_node_damaged_files{job="ferry", instance="n1"}', values: 0+0x25}
      - {series: 'ferry_node_repairs_total{job="ferry", instance="n1"}', values: 0+0x25}
      - {series: 'ferry_queue_stuck{job="ferry", instance="n1", vhost="/", queue="held", reason="paused"}', values: 1+0x25}
      - {series: 'ferry_vhost_messages{job="ferry", instance="n1", vhost="/", state="parked"}', values: 0+0x25}
      - {series: 'ferry_vhost_discarded_total{job="ferry", instance="n1", vhost="/", reason="unroutable"}', values: 7+0x25}
    promql_expr_test:
      - {eval_time: 25m, expr: 'count_over_time(ALERTS{alertstate="firing"}[25m])', exp_samples: []}

  - name: a cluster with no leader is noticed beside one that has one, also when none of its nodes answers
    interval: 1m
    input_series:
      - {series: 'up{job="shop/ferry", instance="n1"}', values: 0+0x5}
      - {series: 'up{job="bank/ferry", instance="n1"}', values: 1+0x5}
      - {series: 'ferry_raft_leader{job="bank/ferry", instance="n1"}', values: 1+0x5}
    promql_expr_test:
      - eval_time: 5m
        expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="FerryNodeDown", job="shop/ferry"}', value: 1}
          - {labels: '{alertname="FerryNoLeader", job="shop/ferry"}', value: 1}

  - name: each trouble of a node raises its alert
    interval: 1m
    input_series:
      - {series: 'ferry_node_ready{job="ferry", instance="n1"}', values: 0+0x20}
      - {series: 'ferry_raft_elections_total{job="ferry", instance="n1"}', values: 0+1x20}
      - {series: 'ferry_node_alarm{job="ferry", instance="n1", resource="disk"}', values: 1+0x20}
      - {series: 'ferry_node_disk_free_bytes{job="ferry", instance="n1"}', values: 10+0x20}
      - {series: 'ferry_node_disk_size_bytes{job="ferry", instance="n1"}', values: 100+0x20}
      - {series: 'ferry_node_fsync_seconds_bucket{job="ferry", instance="n1", le="0.256"}', values: 0+90x20}
      - {series: 'ferry_node_fsync_seconds_bucket{job="ferry", instance="n1", le="0.512"}', values: 0+100x20}
      - {series: 'ferry_node_fsync_seconds_bucket{job="ferry", instance="n1", le="+Inf"}', values: 0+100x20}
      - {series: 'ferry_node_damaged_files{job="ferry", instance="n1"}', values: 1+0x20}
      - {series: 'ferry_node_repairs_total{job="ferry", instance="n1"}', values: 0+0x5 1+0x15}
    promql_expr_test:
      - eval_time: 20m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="FerryNodeNotReady"}', value: 1}
          - {labels: '{alertname="FerryFrequentElections"}', value: 1}
          - {labels: '{alertname="FerryPublishersHeld"}', value: 1}
          - {labels: '{alertname="FerryDiskFilling"}', value: 1}
          - {labels: '{alertname="FerrySlowDisk"}', value: 1}
          - {labels: '{alertname="FerryDamagedFiles"}', value: 1}
          - {labels: '{alertname="FerryDamageRepaired"}', value: 1}
    alert_rule_test:
      - eval_time: 20m
        alertname: FerryDiskFilling
        exp_alerts:
          - exp_labels: {severity: warning, job: ferry, instance: n1}
            exp_annotations: {summary: "n1 has 10% of its disk free. Drain queues, or enlarge the disk."}

  - name: a queue's trouble raises one alert through a change of leader, and a stale node's view raises none
    interval: 1m
    input_series:
      - {series: 'ferry_raft_leader{job="ferry", instance="n1"}', values: 1+0x7 0+0x7}
      - {series: 'ferry_raft_leader{job="ferry", instance="n2"}', values: 0+0x7 1+0x7}
      - {series: 'ferry_raft_leader{job="ferry", instance="n3"}', values: 0+0x15}
      - {series: 'ferry_queue_stuck{job="ferry", instance="n1", vhost="/", queue="orders", reason="growing"}', values: 1+0x15}
      - {series: 'ferry_queue_stuck{job="ferry", instance="n2", vhost="/", queue="orders", reason="full"}', values: 1+0x15}
      - {series: 'ferry_queue_stuck{job="ferry", instance="n3", vhost="/", queue="drained", reason="full"}', values: 1+0x15}
      - {series: 'ferry_vhost_messages{job="ferry", instance="n1", vhost="/", state="parked"}', values: 3+0x15}
      - {series: 'ferry_vhost_messages{job="ferry", instance="n2", vhost="/", state="parked"}', values: 3+0x15}
      - {series: 'ferry_vhost_discarded_total{job="ferry", instance="n1", vhost="/", reason="unroutable"}', values: 0+5x15}
      - {series: 'ferry_vhost_discarded_total{job="ferry", instance="n2", vhost="/", reason="unroutable"}', values: 0+5x15}
    promql_expr_test:
      - eval_time: 15m
        expr: count by (alertname, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="FerryQueueStuck", queue="orders"}', value: 1}
          - {labels: '{alertname="FerryMessagesParked"}', value: 1}
          - {labels: '{alertname="FerryMessagesUnroutable"}', value: 1}
