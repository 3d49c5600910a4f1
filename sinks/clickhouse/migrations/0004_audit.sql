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
