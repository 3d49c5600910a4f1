CREATE TABLE IF NOT EXISTS alerts (
    sequence Int64 COMMENT 'The command that raised it',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    kind LowCardinality(String) COMMENT 'What was found, such as bad_debt',
    key String COMMENT 'Names the finding, so that it is not raised twice. Empty for a bad debt',
    message String COMMENT 'The finding, for an operator to read',
    account Int64 COMMENT 'Whom it is about, or 0',
    symbol LowCardinality(String) COMMENT 'The market, or empty',
    pauses_withdrawals Bool COMMENT 'Whether it paused withdrawals',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'One row for each alert to operators, and each bad debt';

CREATE VIEW IF NOT EXISTS house_accounts (
    account Int32 COMMENT 'Below 0',
    name String COMMENT 'Such as custody, fees, insurance, desk or hedge'
) COMMENT 'One row for each account that the exchange keeps for itself'
AS SELECT toInt32(-indexOf(names, name)) AS account, name
FROM (
    SELECT [
        'custody', 'fees', 'settlement', 'insurance', 'bad_debt', 'desk', 'routed', 'hedge',
        'trading_venue', 'hedge_venue', 'spread', 'desk_funding', 'desk_fees', 'reserve', 'desk_profit',
        'on_chain', 'network_fees'
    ] AS names
) ARRAY JOIN names AS name;

CREATE VIEW IF NOT EXISTS trial_balance (
    asset String COMMENT 'Its name, such as BTC',
    ledger String COMMENT 'customers, or a name from house_accounts',
    received Decimal(76, 18) COMMENT 'The sum of its lines above 0',
    paid Decimal(76, 18) COMMENT 'The sum of its lines below 0, without the sign',
    balance Decimal(76, 18) COMMENT 'Received less paid. These sum to 0 in each asset'
) COMMENT 'One row for each asset and kind of account, summed from the whole journal'
AS SELECT
    asset,
    if(account > 0, 'customers', name) AS ledger,
    sumIf(amount, amount > 0) AS received, -sumIf(amount, amount < 0) AS paid, sum(amount) AS balance
FROM journal LEFT JOIN house_accounts USING account GROUP BY asset, ledger;

CREATE VIEW IF NOT EXISTS fee_revenue (
    day Date COMMENT 'In UTC',
    symbol String COMMENT 'The market',
    asset String COMMENT 'What the fees were paid in',
    fees Decimal(76, 18) COMMENT 'Trading fees. Liquidation fees go to the insurance fund instead',
    rebates Decimal(76, 18) COMMENT 'Paid out to makers',
    revenue Decimal(76, 18) COMMENT 'Fees less rebates'
) COMMENT 'One row for each day, market and asset in which fees were paid'
AS SELECT
    toDate(time) AS day, symbol, asset, sumIf(amount, purpose = 'fee') AS fees,
    -sumIf(amount, purpose = 'rebate') AS rebates, fees - rebates AS revenue
FROM journal WHERE account IN (-2, -13) AND purpose IN ('fee', 'rebate') AND trade_id > 0
GROUP BY day, symbol, asset;

CREATE VIEW IF NOT EXISTS funding_payments (
    sequence Int64 COMMENT 'The command that made the payment',
    funding_time DateTime64(6, 'UTC') COMMENT 'When it was due',
    account Int32 COMMENT 'The owner of the position',
    symbol String COMMENT 'The market',
    rate Decimal(38, 8) COMMENT 'Longs pay shorts if it is above 0. 0.0001 is 0.01%',
    mark_price Decimal(76, 18) COMMENT 'What the position was valued at',
    asset String COMMENT 'What it was paid in',
    amount Decimal(76, 18) COMMENT 'Positive if the account received it'
) COMMENT 'One row for each funding payment to or from a customer'
AS SELECT sequence, funding_time, account, line.symbol AS symbol, rate, mark_price, asset, amount
FROM journal AS line JOIN funding USING sequence WHERE purpose = 'funding' AND account > 0;

-- ClickHouse keeps no columns for a view with parameters, so its own comment explains them.

CREATE VIEW IF NOT EXISTS statement
COMMENT 'statement(account = ID): its journal lines summed by entry, wallet, asset and purpose, each with the total balance of that wallet and asset after it'
AS SELECT
    *, sum(amount) OVER (
        PARTITION BY wallet, if(wallet = 'isolated', symbol, ''), asset ORDER BY entry, purpose DESC
    ) AS balance
FROM (
    SELECT sequence, time, entry, wallet, symbol, trade_id, purpose, asset, sum(line.amount) AS amount
    FROM journal AS line WHERE account = {account:Int32} GROUP BY ALL
);

CREATE VIEW IF NOT EXISTS order_life
COMMENT 'order_life(order_id = ID): a row for each command, event, fill and journal line of an order, in the order of sequence, stage, step. source names its table, and what is its action, change, role or purpose. amount is the hold_change of an event, or that of a line in its asset'
AS WITH
    {order_id:Int64} AS id,
    (SELECT any(account) FROM commands WHERE sequence = id AND action = 'place') AS owner,
    toDecimal256(0, 18) AS zero
SELECT * FROM (
    SELECT
        sequence, time, 1 AS stage, toInt64(0) AS step, 'commands' AS source, action AS what,
        price, quantity, '' AS asset, zero AS amount
    FROM commands WHERE sequence >= id AND order_id = id
    UNION ALL
    SELECT sequence, time, 2, step, 'order_events', change, price, quantity, '', hold_change
    FROM order_events WHERE account = owner AND order_id = id
    UNION ALL
    SELECT sequence, time, 3, trade_id, 'fills', if(is_maker, 'maker', 'taker'), price, quantity, '', zero
    FROM fills WHERE account = owner AND order_id = id
    UNION ALL
    SELECT sequence, time, 4, entry, 'journal', purpose, zero, zero, asset, amount
    FROM journal WHERE account = owner AND (symbol, trade_id) IN (
        SELECT symbol, trade_id FROM fills WHERE account = owner AND order_id = id
    )
);
