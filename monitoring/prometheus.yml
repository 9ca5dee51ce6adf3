# /metrics needs an admin's token. Put one beside this file:
#
#   lattice token create --admin --note prometheus > lattice.token
#   prometheus --config.file prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: lattice # The alerts and the dashboard go by this name.
    authorization:
      credentials_file: lattice.token
    # A server that is not on loopback has TLS:
    # scheme: https
    # tls_config:
    #   ca_file: ca.pem
    static_configs:
      - targets: ["127.0.0.1:7421"]
