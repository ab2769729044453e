# Each cluster is one job, with "ferry" in its name. Every node exports all queues, so those rules take the leader's series.
groups:
  - name: ferry-nodes
    rules:
      - alert: FerryNodeDown
        expr: up{job=~".*ferry.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Check that it runs, and Prometheus's login."
      - alert: FerryNoLeader
        expr: count by (job) (up{job=~".*ferry.*"}) unless on (job) ferry_raft_leader == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.job }} is seen to lead. Clients wait until a majority of the nodes runs."
      - alert: FerryNodeNotReady
        expr: ferry_node_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} serves no clients. `ferry cluster status` says why."
      - alert: FerryFrequentElections
        expr: max by (job) (increase(ferry_raft_elections_total[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps changing its leader. Look for a bad network, or a node that is short of CPU."
      - alert: FerryPublishersHeld
        expr: ferry_node_alarm == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "All publishers are held, since {{ $labels.instance }} is low on {{ $labels.resource }}. Drain queues, or make room."
      - alert: FerryDiskFilling
        expr: ferry_node_disk_free_bytes / ferry_node_disk_size_bytes < 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk free. Drain queues, or enlarge the disk."
      - alert: FerrySlowDisk
        expr: histogram_quantile(0.99, rate(ferry_node_fsync_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} takes over 250 ms for one sync in a hundred, and publishers wait for those."
      - alert: FerryDamagedFiles
        expr: ferry_node_damaged_files > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has damage that it has not repaired from its peers. See its log."
      - alert: FerryDamageRepaired
        expr: increase(ferry_node_repairs_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has repaired a damaged file. Check its disk."

  # These leave out the instance, so that an alert lasts through a change of leader.
  - name: ferry-queues
    rules:
      - alert: FerryQueueStuck
        expr: max by (job, vhost, queue) (ferry_queue_stuck{reason!="paused"} and on (job, instance) ferry_raft_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} in {{ $labels.vhost }} is stuck. `ferry queue list --stuck` says why."
      - alert: FerryMessagesParked
        expr: max by (job, vhost) (ferry_vhost_messages{state="parked"} and on (job, instance) ferry_raft_leader == 1) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Messages are parked in {{ $labels.vhost }}. See `ferry parked list`."
      - alert: FerryMessagesUnroutable
        expr: max by (job, vhost) (rate(ferry_vhost_discarded_total{reason="unroutable"}[5m]) and on (job, instance) ferry_raft_leader == 1) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Messages in {{ $labels.vhost }} match no binding, and are dropped. Try `ferry exchange trace`."
