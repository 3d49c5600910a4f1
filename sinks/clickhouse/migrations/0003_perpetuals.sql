CREATE TABLE IF NOT EXISTS marks (
    sequence Int64 COMMENT 'The command that gave the index',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    symbol LowCardinality(String) COMMENT 'The market',
    index_price Decimal(76, 18) COMMENT 'From the price feed',
    mark_price Decimal(76, 18) COMMENT 'What positions are valued at',
    basis Decimal(38, 8) COMMENT 'The clamped moving average of (mid - index) / index',
    next_funding_time DateTime64(6, 'UTC') COMMENT 'When funding is next due',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY (symbol, sequence)
SETTINGS {storage}
COMMENT 'One row for each mark price of a perpetual';

CREATE TABLE IF NOT EXISTS funding (
    sequence Int64 COMMENT 'The command that made the payments',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    symbol LowCardinality(String) COMMENT 'The market',
    funding_time DateTime64(6, 'UTC') COMMENT 'When they were due',
    rate Decimal(38, 8) COMMENT 'Longs pay shorts if it is above 0. 0.0001 is 0.01%',
    premium Decimal(38, 8) COMMENT 'Of the book over the index, averaged over the interval',
    mark_price Decimal(76, 18) COMMENT 'What positions were valued at',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY (symbol, funding_time)
SETTINGS {storage}
COMMENT 'One row for each funding time. The payments are in the journal, under the same sequence';

CREATE TABLE IF NOT EXISTS position_versions (
    sequence Int64 COMMENT 'The command that traded or configured the position',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    account Int32 COMMENT 'Its owner. house_accounts names those below 0',
    symbol LowCardinality(String) COMMENT 'The market',
    quantity Decimal(76, 18) COMMENT 'In the base asset. Below 0 for a short',
    routed_quantity Decimal(76, 18) COMMENT 'In a dealer market, the part that was opened at the venue',
    cost Decimal(76, 18) COMMENT 'What was paid for it, with the same sign',
    leverage UInt8 COMMENT 'As the account set it',
    is_isolated Bool COMMENT 'Whether it has a wallet of its own',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY (account, symbol, sequence)
SETTINGS {storage}
COMMENT 'One row for each command that traded a position, or set its leverage or margin mode';

CREATE VIEW IF NOT EXISTS positions (
    {columns of position_versions},
    entry_price Decimal(76, 18) COMMENT 'Cost over quantity, or 0 if it is flat'
) COMMENT 'One row for each position, as it is now. A closed one has a quantity of 0'
AS SELECT *, cost / if(quantity = 0, 1, quantity) AS entry_price
FROM (SELECT * FROM position_versions ORDER BY account, symbol, sequence DESC LIMIT 1 BY account, symbol);

CREATE TABLE IF NOT EXISTS margin_calls (
    sequence Int64 COMMENT 'The command that gave the notice',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    account Int32 COMMENT 'Who is at risk',
    asset LowCardinality(String) COMMENT 'What backs the positions',
    isolated_symbol LowCardinality(String) COMMENT 'The market of an isolated position, or empty for all cross positions',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY (account, sequence)
SETTINGS {storage}
COMMENT 'One row for each notice that maintenance needs most of a margin';

CREATE TABLE IF NOT EXISTS liquidations (
    sequence Int64 COMMENT 'The command that records the step. Its orders follow it',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    account Int32 COMMENT 'Who is at risk',
    asset LowCardinality(String) COMMENT 'What backs the positions',
    isolated_symbol LowCardinality(String) COMMENT 'The market of an isolated position, or empty for all cross positions',
    step LowCardinality(String) COMMENT 'cancel_orders, lower_tier, close_part, close_all, insurance, deleverage or done',
    symbol LowCardinality(String) COMMENT 'The position that the step closes, or empty',
    target_quantity Decimal(76, 18) COMMENT 'What is left of it if the step fills',
    insurance_allowance Decimal(76, 18) COMMENT 'The part of the fund that is kept for this account',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY (account, sequence)
SETTINGS {storage}
COMMENT 'One row for each step of a liquidation';

CREATE VIEW IF NOT EXISTS insurance (
    sequence Int64 COMMENT 'The command that moved the money',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    entry Int64 COMMENT 'The journal entry, which has the other side',
    asset String COMMENT 'Each has a fund of its own',
    purpose String COMMENT 'transfer, liquidation_fee, funding, insurance or bad_debt',
    symbol String COMMENT 'The market, or empty',
    trade_id Int64 COMMENT 'The trade, or 0',
    amount Decimal(76, 18) COMMENT 'Positive into the fund, negative out of it. The sum is the fund',
    bad_debt Decimal(76, 18) COMMENT 'The part of a deficit that the fund could not pay'
) COMMENT 'One row for each change to the insurance fund, and each bad debt'
AS SELECT
    sequence, time, entry, asset, purpose, symbol, trade_id,
    if(account = -4, line.amount, 0) AS amount, if(account = -5, -line.amount, 0) AS bad_debt
FROM journal AS line WHERE account IN (-4, -5);
