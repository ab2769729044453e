global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: ferry
    basic_auth: {username: prometheus, password_file: /run/secrets/monitoring-password}
    static_configs:
      - targets: ["n1:15672", "n2:15672", "n3:15672"]
