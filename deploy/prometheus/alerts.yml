# docs/monitoring.md says what to do about each. Every gateway reports the same exchange, so its
# figures are taken with `max` or `min`, and only what a gateway does itself is summed.
groups:
  - name: trading
    rules:
      - alert: OrdersRefused
        expr: max(tapeline_ready) == 0 or absent(tapeline_ready)
        for: 15s
        labels: {severity: page}
        annotations: {summary: No gateway is taking orders}
      - alert: GatewayUnready
        expr: tapeline_ready == 0 and on () max(tapeline_ready) == 1
        for: 1m
        labels: {severity: warn}
        annotations: {summary: "{{ $labels.instance }} takes no orders, though another gateway does"}
      - alert: NoActiveSequencer
        expr: absent(tapeline_active{role="sequencer"} == 1)
        for: 15s
        labels: {severity: page}
        annotations: {summary: No sequencer has a term}
      - alert: LogStalled
        expr: time() - max(tapeline_position_timestamp_seconds) > 20
        for: 15s
        labels: {severity: page}
        annotations: {summary: "Nothing has been logged and carried out, not even a heartbeat"}
      - alert: CoreBehind
        expr: max(tapeline_lag_seconds{consumer="core"}) > 2
        for: 15s
        labels: {severity: page}
        annotations: {summary: Matching and the ledger are behind the command log}
      - alert: Overloaded
        expr: sum(increase(tapeline_refusals_total{reason="overloaded"}[1m])) > 0
        labels: {severity: page}
        annotations: {summary: The sequencer's queue is full}
      - alert: OutcomesUnknown
        expr: sum(increase(tapeline_refusals_total{reason="outcome_unknown"}[5m])) > 0
        labels: {severity: warn}
        annotations: {summary: Clients were told that an order may or may not have been placed}
      - alert: SlowAnswers
        expr: >
          histogram_quantile(0.99,
            sum by (le) (rate(tapeline_latency_seconds_bucket{stage="order_to_answer"}[1m]))) > 0.25
        for: 2m
        labels: {severity: warn}
        annotations: {summary: One order in a hundred waits over 250 ms}

  - name: followers
    rules:
      - alert: RoleDown
        expr: >
          up{job="tapeline"} == 0
          unless (up{optional="true"} unless max_over_time(up[1d]) == 1)
        for: 30s
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} does not answer"}
      - alert: StandbyBehind
        expr: >
          scalar(max(tapeline_position_timestamp_seconds)) - tapeline_position_timestamp_seconds > 30
          and on (instance) tapeline_active{role=~"sequencer|core"} == 0
        for: 1m
        labels: {severity: warn}
        annotations: {summary: "{{ $labels.instance }} could not take over at once"}
      - alert: RiskBehind
        expr: min(tapeline_lag_seconds{consumer="risk"}) > 5
        for: 15s
        labels: {severity: page}
        annotations: {summary: Nobody is being liquidated}
      - alert: MarketDataBehind
        expr: max by (consumer) (tapeline_lag_seconds{consumer=~"market_data|gateway"}) > 5
        for: 30s
        labels: {severity: warn}
        annotations: {summary: "Prices are late, as {{ $labels.consumer }} is behind"}
      - alert: RecordsBehind
        expr: min by (consumer) (tapeline_lag_seconds{consumer=~"audit|publisher"}) > 30
        for: 1m
        labels: {severity: warn}
        annotations: {summary: "{{ $labels.consumer }} is behind the events"}

  - name: money
    rules:
      - alert: ReconciliationDiffers
        expr: max(tapeline_reconciliation{outcome="differs"}) == 1
        labels: {severity: page}
        annotations: {summary: The audit found a difference}
      - alert: ReconciliationOverdue
        expr: >
          time() - max(tapeline_reconciliation_timestamp_seconds) > 1800
          or max(tapeline_reconciliation{outcome="incomplete"}) == 1
        for: 30m
        labels: {severity: warn}
        annotations: {summary: The scheduled audit is not finishing}
      - alert: WithdrawalsPaused
        expr: max(tapeline_withdrawals_paused) == 1
        labels: {severity: warn}
        annotations: {summary: Withdrawals are paused}
      - alert: BadDebt
        expr: max by (asset) (tapeline_bad_debt) > 0
        labels: {severity: page}
        annotations: {summary: "A loss in {{ $labels.asset }} is unpaid"}
      - alert: InsuranceFalling
        expr: >
          max by (asset) (tapeline_insurance_fund)
          < max by (asset) (max_over_time(tapeline_insurance_fund[1h])) / 2
        labels: {severity: page}
        annotations: {summary: "The {{ $labels.asset }} insurance fund has halved within an hour"}
      - alert: IndexStale
        expr: min by (symbol) (tapeline_index_stale) == 1 and on (symbol) tapeline_index_age_seconds
        for: 30s
        labels: {severity: page}
        annotations: {summary: "{{ $labels.symbol }} has no fresh index"}
      - alert: OpenAlerts
        expr: max by (kind) (tapeline_open_alerts) > 0
        labels: {severity: warn}
        annotations: {summary: "The exchange has logged an alert: {{ $labels.kind }}"}

  - name: desk
    rules:
      - alert: DeskQuoteStale
        expr: min by (symbol) (tapeline_desk_quote_stale) == 1
        for: 30s
        labels: {severity: page}
        annotations: {summary: "{{ $labels.symbol }} has no fresh quote from the venue"}
      - alert: DeskOrderStuck
        expr: min(tapeline_desk_venue_order_age_seconds) > 60
        labels: {severity: page}
        annotations: {summary: An order at the venue has had no final answer for a minute}
      - alert: DeskMarginLow
        expr: min by (account) (tapeline_desk_margin_low) == 1
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The venue's {{ $labels.account }} account takes no new risk"}
      - alert: DeskUnderhedged
        expr: >
          max by (symbol) (abs(tapeline_desk_hedge_held))
          < max by (symbol) (abs(tapeline_desk_hedge_wanted)) * 0.8
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.symbol }} has under 80% of its hedge"}
      - alert: DeskHeldByRule
        expr: max(tapeline_desk_held_by_rule) == 1
        labels: {severity: warn}
        annotations: {summary: A rule sends all new risk to the venue}
      - alert: DeskNearLimit
        expr: max by (limit) (tapeline_desk_limit_used) > max by (limit) (tapeline_desk_limit) * 0.8
        labels: {severity: warn}
        annotations: {summary: "The desk has used 80% of {{ $labels.limit }}"}

  - name: wallet
    rules:
      - alert: ChainStopped
        expr: min(tapeline_wallet_stopped_chains) > 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: The wallet worker cannot go on with a chain}
      - alert: HotWalletShort
        expr: min by (chain, asset) (tapeline_custody_hot_shortfall) > 0
        for: 15m
        labels: {severity: page}
        annotations: {summary: "The hot wallet on {{ $labels.chain }} lacks {{ $labels.asset }}"}
      - alert: ScannerBehind
        expr: min by (chain) (tapeline_wallet_lag_blocks) > 50
        for: 5m
        labels: {severity: warn}
        annotations: {summary: "Deposits on {{ $labels.chain }} are credited late"}
      - alert: ScannerStalled
        expr: max by (chain) (changes(tapeline_custody_scan_height[30m])) == 0
        for: 30m
        labels: {severity: page}
        annotations: {summary: "No block of {{ $labels.chain }} has been scanned for an hour"}
      - alert: WithdrawalStuck
        expr: min by (state) (tapeline_custody_withdrawal_age_seconds{state=~"due|signed"}) > 7200
        for: 10m
        labels: {severity: page}
        annotations: {summary: "A withdrawal is still {{ $labels.state }} after two hours"}
      - alert: ReviewWaiting
        expr: min(tapeline_custody_withdrawal_age_seconds{state="review"}) > 1800
        labels: {severity: warn}
        annotations: {summary: A withdrawal has waited 30 minutes for an operator}

  - name: clients
    rules:
      - alert: SocketsNearLimit
        expr: tapeline_sockets / tapeline_max_sockets > 0.9
        for: 1m
        labels: {severity: warn}
        annotations: {summary: "{{ $labels.instance }} will soon refuse WebSockets"}
      - alert: SlowReadersDropped
        expr: increase(tapeline_slow_sockets_total[5m]) > 20
        labels: {severity: warn}
        annotations: {summary: "{{ $labels.instance }} is closing many WebSockets as too slow"}
      - alert: WrongTokens
        expr: sum(increase(tapeline_refusals_total{reason="wrong_token"}[5m])) > 20
        labels: {severity: warn}
        annotations: {summary: Someone keeps sending wrong operator tokens}
