global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tapeline
    static_configs:
      - targets:
          - gateway:9100
          - sequencer:9100
          - core:9100
          - market-data:9100
          - risk:9100
          - audit:9100
          - publisher:9100
          - reconciler:9100
      # Not every deployment has these, so one is missed only after it has been seen.
      - labels: {optional: "true"}
        targets:
          - gateway-2:9100
          - sequencer-standby:9100
          - core-standby:9100
          - feed:9100
          - venue:9100
          - signer:9100
          - wallet:9100
