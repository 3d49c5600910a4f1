CREATE TABLE IF NOT EXISTS deal_terms (
    sequence Int64 COMMENT 'The command that made the deal',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    spread_price Decimal(76, 18) COMMENT 'How much of the price is spread',
    new_risk Decimal(76, 18) COMMENT 'What counts toward the hourly and daily volume limits',
    venue_order_id Int64 COMMENT 'The order whose fill it passes on, or 0',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'Storage for the deals view';

CREATE TABLE IF NOT EXISTS venue_requests (
    sequence Int64 COMMENT 'The command that sent the order',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    venue_order_id Int64 COMMENT 'The same as its sequence',
    venue_account LowCardinality(String) COMMENT 'trading or hedge',
    symbol LowCardinality(String) COMMENT 'The market',
    side LowCardinality(String) COMMENT 'buy or sell',
    price Decimal(76, 18) COMMENT 'The limit',
    quantity Decimal(76, 18) COMMENT 'In the base asset',
    account Int32 COMMENT 'The customer whose order it passes on, or 0 for an order of the house',
    order_id Int64 COMMENT 'That order, or 0',
    reason LowCardinality(String) COMMENT 'Why that order was routed, such as large_order, or none',
    nonce Int64 COMMENT 'What it was signed with',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'Storage for the venue_orders view';

CREATE TABLE IF NOT EXISTS venue_answers (
    sequence Int64 COMMENT 'The command that ended the order',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    venue_order_id Int64 COMMENT 'The order',
    error String COMMENT 'Why it failed, or empty',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'Storage for the venue_orders view';

CREATE TABLE IF NOT EXISTS venue_fills (
    sequence Int64 COMMENT 'The command that booked the fill',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    venue_account LowCardinality(String) COMMENT 'trading or hedge',
    symbol LowCardinality(String) COMMENT 'The market',
    venue_order_id Int64 COMMENT 'The order, or 0 if the desk sent none, as in a liquidation',
    fill_id String COMMENT 'As the venue names it',
    side LowCardinality(String) COMMENT 'buy or sell',
    price Decimal(76, 18) COMMENT 'The price at the venue',
    quantity Decimal(76, 18) COMMENT 'In the base asset',
    fee Decimal(76, 18) COMMENT 'Paid to the venue, in the quote asset',
    venue_time_ms Int64 COMMENT 'By the clock of the venue, since 1970',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'One row for each fill at the venue';

CREATE TABLE IF NOT EXISTS venue_funding (
    sequence Int64 COMMENT 'The command that booked the payment',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    venue_account LowCardinality(String) COMMENT 'trading or hedge',
    symbol LowCardinality(String) COMMENT 'The market',
    amount Decimal(76, 18) COMMENT 'Positive if the house received it',
    venue_time_ms Int64 COMMENT 'By the clock of the venue, since 1970',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'One row for each funding payment at the venue';

CREATE TABLE IF NOT EXISTS venue_balances (
    sequence Int64 COMMENT 'The command that reported it',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    venue_account LowCardinality(String) COMMENT 'trading or hedge',
    equity Decimal(76, 18) COMMENT 'As the venue values the account',
    margin Decimal(76, 18) COMMENT 'In use',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'One row for each report of an account at the venue';

CREATE TABLE IF NOT EXISTS desk_reviews (
    sequence Int64 COMMENT 'The command that made the review',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    profit Decimal(76, 18) COMMENT 'Of the house, from every source, at the marks',
    exposure Decimal(76, 18) COMMENT 'The value of the net internal position, in the market where it is largest',
    hour_profit Decimal(76, 18) COMMENT 'Since this UTC hour began',
    day_profit Decimal(76, 18) COMMENT 'Since this UTC day began',
    to_reserve Decimal(76, 18) COMMENT 'What this review moved to the risk reserve',
    reason LowCardinality(String) COMMENT 'Why the rules hold the desk in HL_MODE: loss_limit, reserve_low, exposure_limit or none',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'One row for each review of the desk against its limits';

CREATE TABLE IF NOT EXISTS desk_settings (
    sequence Int64 COMMENT 'The command that changed the setting',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    operator LowCardinality(String) COMMENT 'Who sent it',
    setting LowCardinality(String) COMMENT 'Such as mode or hedge_ratio_ppm',
    value String COMMENT 'From then on',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'One row for each change to a setting of the desk';

CREATE VIEW IF NOT EXISTS deals (
    sequence Int64 COMMENT 'The command that made the deal',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    symbol String COMMENT 'The market',
    trade_id Int64 COMMENT 'As in trades',
    account Int32 COMMENT 'The customer',
    order_id Int64 COMMENT 'The order that was filled',
    side String COMMENT 'Of the customer: buy or sell',
    route String COMMENT 'internal, or routed if it passes on a fill at the venue',
    reason String COMMENT 'Why it was routed, such as large_order. For an internal one, liquidation or none',
    price Decimal(76, 18) COMMENT 'With the spread',
    quantity Decimal(76, 18) COMMENT 'In the base asset',
    quote_quantity Decimal(76, 18) COMMENT 'Price times quantity',
    spread Decimal(76, 18) COMMENT 'What the house earned by its spread, in the quote asset',
    fee Decimal(76, 18) COMMENT 'What the customer paid',
    house_account Int32 COMMENT '-6 if it changed an internal position, and -7 if a routed one',
    venue_order_id Int64 COMMENT 'The order at the venue, or 0'
) COMMENT 'One row for each trade in a dealer market'
AS SELECT
    trade.sequence AS sequence, trade.time AS time, trade.symbol AS symbol, trade_id,
    taker_account AS account, taker_order_id AS order_id, taker_side AS side,
    if(terms.venue_order_id = 0, 'internal', 'routed') AS route,
    multiIf(terms.venue_order_id > 0, request.reason, is_liquidation, 'liquidation', 'none') AS reason,
    trade.price AS price, trade.quantity AS quantity, quote_quantity,
    toDecimal256(spread_price * trade.quantity, 18) AS spread, taker_fee AS fee,
    maker_account AS house_account, terms.venue_order_id AS venue_order_id
FROM (SELECT * FROM trades WHERE maker_account < 0) AS trade
JOIN deal_terms AS terms ON trade.sequence = terms.sequence
LEFT JOIN venue_requests AS request ON terms.venue_order_id = request.sequence;

CREATE VIEW IF NOT EXISTS venue_orders (
    sequence Int64 COMMENT 'The command that sent the order',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    venue_order_id Int64 COMMENT 'The same as its sequence',
    venue_account String COMMENT 'trading or hedge',
    symbol String COMMENT 'The market',
    side String COMMENT 'buy or sell',
    price Decimal(76, 18) COMMENT 'The limit',
    quantity Decimal(76, 18) COMMENT 'In the base asset',
    account Int32 COMMENT 'The customer whose order it passes on, or 0 for an order of the house',
    order_id Int64 COMMENT 'That order, or 0',
    reason String COMMENT 'Why that order was routed, such as large_order, or none',
    nonce Int64 COMMENT 'What it was signed with',
    filled_quantity Decimal(76, 18) COMMENT 'In the base asset',
    filled_quote_quantity Decimal(76, 18) COMMENT 'In the quote asset',
    fee Decimal(76, 18) COMMENT 'Paid to the venue',
    outcome String COMMENT 'open, filled, partly_filled, unfilled or failed',
    error String COMMENT 'Why it failed, or empty',
    done_time DateTime64(6, 'UTC') COMMENT 'When its outcome was logged, or else 1970'
) COMMENT 'One row for each order sent to the venue, as it is now'
AS SELECT
    request.sequence AS sequence, request.time AS time, request.venue_order_id AS venue_order_id,
    venue_account, symbol, side, price, quantity, account, order_id, reason, nonce,
    filled_quantity, filled_quote_quantity, fees AS fee,
    multiIf(
        answer.sequence = 0, 'open', filled_quantity >= quantity, 'filled',
        filled_quantity > 0, 'partly_filled', error = '', 'unfilled', 'failed'
    ) AS outcome,
    error, answer.time AS done_time
FROM venue_requests AS request
LEFT JOIN (
    SELECT
        venue_order_id, sum(quantity) AS filled_quantity,
        toDecimal256(sum(price * quantity), 18) AS filled_quote_quantity, sum(fee) AS fees
    FROM venue_fills GROUP BY venue_order_id
) AS filled ON request.venue_order_id = filled.venue_order_id
LEFT JOIN venue_answers AS answer ON request.venue_order_id = answer.venue_order_id;

CREATE VIEW IF NOT EXISTS exposure (
    time DateTime64(6, 'UTC') COMMENT 'When either size changed',
    symbol String COMMENT 'The market',
    users_net Decimal(76, 18) COMMENT 'The sum of the internal positions of customers, in the base asset. Below 0 if short',
    hedge_held Decimal(76, 18) COMMENT 'The position of the hedge account at the venue, with the same sign if it hedges them'
) COMMENT 'One row for each dealer market and moment at which its exposure or its hedge changed'
AS SELECT time, symbol, sum(net_change) OVER so_far AS users_net, sum(hedge_change) OVER so_far AS hedge_held
FROM (
    SELECT time, symbol, -sumIf(change, account = -6) AS net_change, sumIf(change, account = -8) AS hedge_change
    FROM (
        SELECT time, symbol, account, quantity - lagInFrame(quantity) OVER (PARTITION BY account, symbol ORDER BY sequence) AS change
        FROM position_versions WHERE account IN (-6, -8)
    )
    GROUP BY time, symbol
)
WINDOW so_far AS (PARTITION BY symbol ORDER BY time);

CREATE VIEW IF NOT EXISTS house_profit (
    symbol String COMMENT 'The market',
    source String COMMENT 'spread, position, hedge, funding or fees',
    realised Decimal(76, 18) COMMENT 'In the quote asset',
    unrealised Decimal(76, 18) COMMENT 'Of open positions, at the last mark',
    profit Decimal(76, 18) COMMENT 'The two together'
) COMMENT 'One row for each dealer market and source from which the house has gained or lost'
AS SELECT
    symbol,
    transform(account, [-6, -7, -8, -11, -12, -13], ['position', 'position', 'hedge', 'spread', 'funding', 'fees'], '') AS source,
    sum(booked) AS realised, sum(floating) AS unrealised, realised + unrealised AS profit
FROM (
    SELECT account, symbol, total AS booked, toDecimal256(0, 18) AS floating
    FROM balances WHERE account IN (-6, -7, -8, -11, -12, -13)
    UNION ALL
    SELECT account, symbol, toDecimal256(0, 18), toDecimal256(quantity * mark, 18) - cost
    FROM (
        SELECT account, symbol, quantity, cost FROM position_versions WHERE account IN (-6, -7, -8)
        ORDER BY sequence DESC LIMIT 1 BY account, symbol
    ) AS held
    JOIN (SELECT symbol, argMax(mark_price, sequence) AS mark FROM marks GROUP BY symbol) AS latest USING symbol
)
GROUP BY symbol, source;

CREATE VIEW IF NOT EXISTS desk_modes (
    sequence Int64 COMMENT 'The command that changed the mode',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    mode String COMMENT 'In force from then on: HL_MODE, NORMAL_MODE or BETTING_MODE',
    chosen_mode String COMMENT 'What operators have set, which applies unless a rule holds the desk',
    reason String COMMENT 'That rule, or none',
    operator String COMMENT 'Who set the mode, or empty for a review'
) COMMENT 'One row each time that an operator sets the mode, or a rule takes hold of it or lets go'
AS SELECT sequence, time, if(reason = 'none', chosen_mode, 'HL_MODE') AS mode, chosen_mode, reason, operator
FROM (
    SELECT
        sequence, time, operator,
        ifNull(anyLast(chosen) OVER (ORDER BY sequence), 'NORMAL_MODE') AS chosen_mode,
        ifNull(anyLast(rule) OVER (ORDER BY sequence), 'none') AS reason
    FROM (
        SELECT sequence, time, toString(operator) AS operator, value AS chosen, NULL AS rule
        FROM desk_settings WHERE setting = 'mode'
        UNION ALL
        SELECT sequence, time, '', NULL, found
        FROM (
            SELECT sequence, time, CAST(reason, 'String') AS found, lagInFrame(found, 1, 'none') OVER (ORDER BY sequence) AS before
            FROM desk_reviews
        )
        WHERE found != before
    )
);
