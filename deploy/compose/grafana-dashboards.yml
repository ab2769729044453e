apiVersion: 1
providers:
  - name: Ferry
    type: file
    options: {path: /etc/grafana/dashboards}
