CREATE TABLE IF NOT EXISTS commands (
    sequence Int64 COMMENT 'Its place in the log, from 1 with no gaps. All that it caused has the same',
    time DateTime64(6, 'UTC') COMMENT 'When it was admitted',
    action LowCardinality(String) COMMENT 'place, cancel, reduce, amend, move or release for an order. Otherwise such as deposit, set_mark, refusal or voided',
    account Int32 COMMENT 'Whom it is about, or 0',
    operator LowCardinality(String) COMMENT 'The operator who sent it, or empty',
    symbol LowCardinality(String) COMMENT 'The market, or empty',
    order_id Int64 COMMENT 'The order that it places or names, or 0',
    side LowCardinality(String) COMMENT 'Of a new order: buy or sell',
    type LowCardinality(String) COMMENT 'Of a new order: limit, post_only, ioc, fok or market',
    price Decimal(76, 18) COMMENT 'The limit, the worst price that a market order takes, or 0',
    quantity Decimal(76, 18) COMMENT 'The total of a place, amend or move, or what a reduce takes off',
    flags UInt16 COMMENT 'A sum of 2 only if new, 4 only if partly filled, 8 perpetual, 16 reduce only, 32 close position, 128 liquidation, 256 deleverage and 512 dealer',
    reason LowCardinality(String) COMMENT 'Why the exchange itself cancels the order, or none',
    details String COMMENT 'Any other terms as they were logged, in JSON, or empty. Those of a quote are left out',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'One row for each command in the log, whatever came of it';

CREATE VIEW IF NOT EXISTS balance_changes (
    sequence Int64 COMMENT 'The command that made the change',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    account Int32 COMMENT 'Customers count from 1. house_accounts names those below 0',
    wallet String COMMENT 'spot, futures, or isolated, which is one for each symbol',
    symbol String COMMENT 'The market of an isolated wallet, or empty',
    asset String COMMENT 'Its name, such as BTC',
    total_change Decimal(76, 18) COMMENT 'The amount of a journal line, or 0',
    held_change Decimal(76, 18) COMMENT 'What a spot order set aside or, below 0, gave up'
) COMMENT 'One row for each journal line and each change to a hold. Up to any moment they sum to the balances then'
AS SELECT
    sequence, time, account, wallet, if(wallet = 'isolated', line.symbol, '') AS symbol, asset,
    amount AS total_change, toDecimal256(0, 18) AS held_change
FROM journal AS line
UNION ALL
SELECT
    sequence, time, account, 'spot' AS wallet, '' AS symbol,
    if(side = 'buy', quote_asset, base_asset) AS asset,
    toDecimal256(0, 18) AS total_change, toDecimal256(hold_change, 18) AS held_change
FROM order_events AS event
JOIN (SELECT symbol AS name, base_asset, quote_asset FROM markets WHERE NOT is_perpetual) AS market
ON event.symbol = market.name
WHERE hold_change != 0;
