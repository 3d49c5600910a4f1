apiVersion: 1
providers:
  - name: tapeline
    type: file
    options: {path: /etc/grafana/dashboards}
