-- A crash may run a migration twice, so each statement must allow that.
-- Amounts have 256 bits so that a product or ratio of two, such as price * quantity, fits.

CREATE TABLE IF NOT EXISTS checkpoints (
    batch UInt64 COMMENT 'Every table has the events up to this batch, and may have later ones',
    digest Array(UInt32) COMMENT 'The running digest of the events at that batch',
    aggregate_ids Map(UInt16, Int64) COMMENT 'The last aggregate trade of each market by then',
    marks_ticks Map(UInt16, Int64) COMMENT 'The last mark price of each perpetual by then'
) ENGINE = ReplacingMergeTree(batch) ORDER BY tuple()
SETTINGS {storage}
COMMENT 'Where the audit flow resumes';

CREATE TABLE IF NOT EXISTS market_versions (
    sequence Int64 COMMENT 'The command that listed or changed the market',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    symbol String COMMENT 'Its name, such as BTCUSDT, or BTCUSDT-PERP for a perpetual',
    market_id UInt16 COMMENT 'Its number in the logs',
    base_asset String COMMENT 'What is bought and sold',
    quote_asset String COMMENT 'What prices are in',
    phase String COMMENT 'trading, auction, cancel_only or halted',
    tick_size Decimal(76, 18) COMMENT 'The step between prices',
    lot_size Decimal(76, 18) COMMENT 'The step between quantities',
    base_unit Decimal(76, 18) COMMENT 'The smallest amount of the base asset',
    quote_unit Decimal(76, 18) COMMENT 'The smallest amount of the quote asset',
    min_notional Decimal(76, 18) COMMENT 'The smallest order, in the quote asset',
    max_notional Decimal(76, 18) COMMENT 'The largest order in the quote asset, or 0 for any',
    max_quantity Decimal(76, 18) COMMENT 'The largest order in the base asset, or 0 for any',
    max_open_orders Int64 COMMENT 'For each account, or 0 for any number',
    price_band Decimal(76, 18) COMMENT 'How far past the last trade an order may go. 0.1 is 10%',
    market_protection Decimal(76, 18) COMMENT 'How far past the best price a market order may go',
    maker_fee_rate Decimal(76, 18) COMMENT 'In the first tier. 0.001 is 0.1%',
    taker_fee_rate Decimal(76, 18) COMMENT 'In the first tier. 0.001 is 0.1%',
    is_perpetual Bool COMMENT 'If not, the columns up to max_funding_rate are 0',
    max_leverage UInt8 COMMENT 'In the first margin tier',
    max_position Decimal(76, 18) COMMENT 'The largest position, in the quote asset',
    maintenance_rate Decimal(76, 18) COMMENT 'In the first margin tier. 0.004 is 0.4%',
    liquidation_fee_rate Decimal(76, 18) COMMENT 'Paid to the insurance fund in place of the taker fee',
    funding_interval_s Float64 COMMENT 'The time between funding payments',
    max_funding_rate Decimal(76, 18) COMMENT 'Either way, for one interval',
    venue_coin String COMMENT 'What the venue calls a dealer market. Empty for any other',
    spread_rate Decimal(76, 18) COMMENT 'What the desk adds to each side of the quote. 0.0002 is 0.02%',
    definition String COMMENT 'The whole definition with every fee and margin tier, in JSON',
    INDEX by_sequence sequence TYPE minmax
) ENGINE = MergeTree ORDER BY (symbol, sequence)
SETTINGS {storage}
COMMENT 'One row for each listing of a market, and each change to one';

CREATE VIEW IF NOT EXISTS markets (
    {columns of market_versions}
) COMMENT 'One row for each market, as it is now'
AS SELECT * FROM market_versions ORDER BY symbol, sequence DESC LIMIT 1 BY symbol;

CREATE TABLE IF NOT EXISTS operator_actions (
    sequence Int64 COMMENT 'The command',
    time DateTime64(6, 'UTC') COMMENT 'When it was admitted',
    operator LowCardinality(String) COMMENT 'Who sent it',
    action LowCardinality(String) COMMENT 'Such as list_market, configure_account or revoke_key',
    target String COMMENT 'A symbol, "desk", "withdrawals", or a kind and its id, such as "account 7" or "chain ETH"',
    details String COMMENT 'The command as it was logged, in JSON',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'One row for each command of an operator that was carried out';

CREATE TABLE IF NOT EXISTS refusals (
    sequence Int64 COMMENT 'The command that records the refusal',
    time DateTime64(6, 'UTC') COMMENT 'When the request was refused',
    reason LowCardinality(String) COMMENT 'Such as insufficient_funds. A repeat got its first answer',
    action LowCardinality(String) COMMENT 'place, cancel, reduce, amend, move, release, or note for any other',
    account Int64 COMMENT 'Who asked, or 0',
    operator LowCardinality(String) COMMENT 'The operator who asked, or empty',
    symbol LowCardinality(String) COMMENT 'The market, or empty',
    order_id Int64 COMMENT 'The order that the request named, or 0',
    client_order_id String COMMENT 'The name that the client gave, or empty',
    side LowCardinality(String) COMMENT 'Of a new order: buy or sell',
    type LowCardinality(String) COMMENT 'Of a new order: limit, post_only, ioc, fok or market',
    price Decimal(76, 18) COMMENT 'As asked for, or 0',
    quantity Decimal(76, 18) COMMENT 'As asked for, or 0',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY (account, sequence)
SETTINGS {storage}
COMMENT 'One row for each request that admission or the ledger turned down';

CREATE TABLE IF NOT EXISTS trades (
    sequence Int64 COMMENT 'The command that caused the trade',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    symbol LowCardinality(String) COMMENT 'The market',
    trade_id Int64 COMMENT 'Counts from 1 in each market',
    price Decimal(76, 18) COMMENT 'The price of the resting order',
    quantity Decimal(76, 18) COMMENT 'In the base asset',
    quote_quantity Decimal(76, 18) COMMENT 'Price times quantity',
    taker_side LowCardinality(String) COMMENT 'buy or sell',
    taker_order_id Int64 COMMENT 'The incoming order',
    maker_order_id Int64 COMMENT 'The resting order, or 0 for the house',
    taker_account Int32 COMMENT 'The owner of the incoming order',
    maker_account Int32 COMMENT 'The owner of the resting order',
    taker_fee Decimal(76, 18) COMMENT 'Its trading fee, or its liquidation fee',
    maker_fee Decimal(76, 18) COMMENT 'Below 0, a rebate',
    taker_fee_asset LowCardinality(String) COMMENT 'What the taker received, or on a perpetual the quote asset',
    maker_fee_asset LowCardinality(String) COMMENT 'Likewise, but a spot rebate is in what the maker paid',
    taker_profit Decimal(76, 18) COMMENT 'Realised on a perpetual, in the quote asset and before fees',
    maker_profit Decimal(76, 18) COMMENT 'Realised on a perpetual, in the quote asset and before fees',
    is_liquidation Bool COMMENT 'Whether the taker was being liquidated',
    is_deleverage Bool COMMENT 'Whether the maker was made to close too, outside the book',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY (symbol, trade_id)
SETTINGS {storage}
COMMENT 'One row for each trade';

CREATE TABLE IF NOT EXISTS fills (
    sequence Int64 COMMENT 'The command that caused the trade',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    account Int32 COMMENT 'The owner of the order',
    symbol LowCardinality(String) COMMENT 'The market',
    trade_id Int64 COMMENT 'Counts from 1 in each market',
    order_id Int64 COMMENT 'The order that was filled, or 0 for the house',
    side LowCardinality(String) COMMENT 'buy or sell',
    is_maker Bool COMMENT 'Whether the order was resting',
    price Decimal(76, 18) COMMENT 'The price of the trade',
    quantity Decimal(76, 18) COMMENT 'In the base asset',
    quote_quantity Decimal(76, 18) COMMENT 'Price times quantity',
    fee Decimal(76, 18) COMMENT 'Below 0, a rebate',
    fee_asset LowCardinality(String) COMMENT 'On spot what was received, or for a rebate what was paid. On a perpetual, the quote asset',
    profit Decimal(76, 18) COMMENT 'Realised on a perpetual, in the quote asset and before the fee',
    is_liquidation Bool COMMENT 'Whether the account was being liquidated',
    is_deleverage Bool COMMENT 'Whether two positions were closed against each other, outside the book',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_time time TYPE minmax,
    INDEX by_order order_id TYPE minmax
) ENGINE = MergeTree ORDER BY (account, symbol, trade_id)
SETTINGS {storage}
COMMENT 'Two rows for each trade: one for each side';

CREATE TABLE IF NOT EXISTS order_events (
    sequence Int64 COMMENT 'The command that changed the order',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    account Int32 COMMENT 'The owner of the order',
    symbol LowCardinality(String) COMMENT 'The market',
    order_id Int64 COMMENT 'The sequence number of the command that placed the order',
    client_order_id String COMMENT 'The name that the client gave, on the first event only',
    change LowCardinality(String) COMMENT 'placed, triggered, released, filled, reduced, moved, canceled, expired or rejected',
    status LowCardinality(String) COMMENT 'new, partially_filled, filled, canceled, expired or rejected',
    reason LowCardinality(String) COMMENT 'Why the order expired or was rejected, or none',
    side LowCardinality(String) COMMENT 'buy or sell',
    type LowCardinality(String) COMMENT 'limit, post_only, ioc, fok or market',
    self_trade LowCardinality(String) COMMENT 'What expires if the order meets one of its own group',
    quote_order_quantity Decimal(38, 18) COMMENT 'What a market order asked for in the quote asset, or 0',
    display_quantity Decimal(38, 18) COMMENT 'The most that an iceberg shows, or 0',
    expire_time DateTime64(6, 'UTC') COMMENT 'When a good-till-date order ends, or else 1970',
    trigger LowCardinality(String) DEFAULT 'none' COMMENT 'stop_loss, take_profit or none',
    trigger_on_mark Bool COMMENT 'Whether a stop follows the mark price, not trades',
    stop_price Decimal(38, 18) COMMENT 'Where a stop fires or starts to trail, or 0',
    trailing_bps Int64 COMMENT 'How far a trailing stop trails, in hundredths of 1%, or 0',
    other_leg_id Int64 COMMENT 'The other order of its one-cancels-the-other pair, or 0',
    pair_client_id String COMMENT 'The name that the client gave the pair, or empty',
    awaits_trigger Bool COMMENT 'Whether it is a stop that has not fired',
    awaits_margin Bool COMMENT 'Whether it is a stop that has fired, and waits to be given margin',
    reduce_only Bool COMMENT 'Whether it can only make a position smaller',
    close_position Bool COMMENT 'Whether it is a stop for whatever the position is when it fires',
    is_liquidation Bool COMMENT 'Whether the exchange sent it to close a failing position',
    is_deleverage Bool COMMENT 'Whether it closed a position against another, outside the book',
    is_dealer Bool COMMENT 'Whether it is in a dealer market, and so faces the house',
    price Decimal(76, 18) COMMENT 'The limit, or 0 for a market order',
    quantity Decimal(76, 18) COMMENT 'The whole order, filled or not, in the base asset',
    filled_quantity Decimal(76, 18) COMMENT 'The total so far, in the base asset',
    filled_quote_quantity Decimal(76, 18) COMMENT 'The total so far, in the quote asset',
    placed_time DateTime64(6, 'UTC') COMMENT 'When the order was admitted',
    hold_change Decimal(38, 18) COMMENT 'What the order set aside or, below 0, gave up: base for a spot sell, and otherwise quote',
    step UInt32 COMMENT 'Orders the events of one command, from 0',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_placed_time placed_time TYPE minmax,
    INDEX by_client_order_id client_order_id TYPE bloom_filter(0.001)
) ENGINE = MergeTree ORDER BY (account, symbol, order_id)
SETTINGS {storage}
COMMENT 'One row for each change to an order, with its state after the change. Only the first has the columns from quote_order_quantity to pair_client_id';

CREATE TABLE IF NOT EXISTS journal (
    sequence Int64 COMMENT 'The command that moved the money',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    entry Int64 COMMENT 'The lines of an entry sum to zero in each asset',
    account Int32 COMMENT 'Customers count from 1. house_accounts names those below 0',
    wallet LowCardinality(String) COMMENT 'spot, futures, isolated (one for each symbol) or debt. Custody also has deposits, hot, warm and cold',
    asset LowCardinality(String) COMMENT 'Its name, such as BTC',
    amount Decimal(76, 18) COMMENT 'Positive into the account, negative out of it',
    purpose LowCardinality(String) COMMENT 'deposit, trade, fee, rebate, transfer, margin, profit, funding, liquidation_fee, insurance, bad_debt, spread, reserve, custody, network_fee, withdrawal, reversal or debt',
    symbol LowCardinality(String) COMMENT 'The market of the entry, or empty',
    trade_id Int64 COMMENT 'The trade, or 0',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY (account, entry)
SETTINGS {storage}
COMMENT 'The double-entry journal: one row for each line';

CREATE TABLE IF NOT EXISTS balance_versions (
    sequence Int64 COMMENT 'The last command that changed the balance',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    account Int32 COMMENT 'Customers count from 1. house_accounts names those below 0',
    wallet LowCardinality(String) COMMENT 'spot, futures, isolated (one for each symbol) or debt. Custody also has deposits, hot, warm and cold',
    symbol LowCardinality(String) COMMENT 'The market of an isolated wallet, or empty',
    asset LowCardinality(String) COMMENT 'Its name, such as BTC',
    available Decimal(76, 18) COMMENT 'Free to spend',
    held Decimal(76, 18) COMMENT 'Set aside for open spot orders and withdrawals',
    INDEX by_sequence sequence TYPE minmax
) ENGINE = ReplacingMergeTree(sequence) ORDER BY (account, wallet, symbol, asset)
SETTINGS {storage}
COMMENT 'Storage for the balances view, with outdated rows until they are merged away';

CREATE VIEW IF NOT EXISTS balances (
    account Int32 COMMENT 'Customers count from 1. house_accounts names those below 0',
    wallet String COMMENT 'spot, futures, isolated (one for each symbol) or debt. Custody also has deposits, hot, warm and cold',
    symbol String COMMENT 'The market of an isolated wallet, or empty',
    asset String COMMENT 'Its name, such as BTC',
    available Decimal(76, 18) COMMENT 'Free to spend',
    held Decimal(76, 18) COMMENT 'Set aside for open spot orders and withdrawals',
    total Decimal(76, 18) COMMENT 'Available and held, which is the sum of the journal lines',
    sequence Int64 COMMENT 'The last command that changed the balance',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted'
) COMMENT 'One row for each balance, as it is now'
AS SELECT account, wallet, symbol, asset, available, held, available + held AS total, sequence, time
FROM balance_versions FINAL;

CREATE VIEW IF NOT EXISTS orders (
    account Int32 COMMENT 'The owner of the order',
    symbol LowCardinality(String) COMMENT 'The market',
    order_id Int64 COMMENT 'The sequence number of the command that placed the order',
    client_order_id String COMMENT 'The name that the client gave, or empty',
    placed_time DateTime64(6, 'UTC') COMMENT 'When the order was admitted',
    side String COMMENT 'buy or sell',
    type String COMMENT 'limit, post_only, ioc, fok or market',
    self_trade String COMMENT 'What expires if the order meets one of its own group',
    quote_order_quantity Decimal(76, 18) COMMENT 'What a market order asked for in the quote asset, or 0',
    display_quantity Decimal(76, 18) COMMENT 'The most that an iceberg shows, or 0',
    expire_time DateTime64(6, 'UTC') COMMENT 'When a good-till-date order ends, or else 1970',
    trigger String COMMENT 'stop_loss, take_profit or none',
    trigger_on_mark Bool COMMENT 'Whether a stop follows the mark price, not trades',
    stop_price Decimal(76, 18) COMMENT 'Where a stop fires or starts to trail, or 0',
    trailing_bps Int64 COMMENT 'How far a trailing stop trails, in hundredths of 1%, or 0',
    other_leg_id Int64 COMMENT 'The other order of its one-cancels-the-other pair, or 0',
    pair_client_id String COMMENT 'The name that the client gave the pair, or empty',
    awaits_trigger Bool COMMENT 'Whether it is a stop that has not fired',
    awaits_margin Bool COMMENT 'Whether it is a stop that has fired, and waits to be given margin',
    reduce_only Bool COMMENT 'Whether it can only make a position smaller',
    close_position Bool COMMENT 'Whether it is a stop for whatever the position is when it fires',
    is_liquidation Bool COMMENT 'Whether the exchange sent it to close a failing position',
    is_deleverage Bool COMMENT 'Whether it closed a position against another, outside the book',
    is_dealer Bool COMMENT 'Whether it is in a dealer market, and so faces the house',
    price Decimal(76, 18) COMMENT 'The limit, or 0 for a market order',
    quantity Decimal(76, 18) COMMENT 'The whole order, filled or not, in the base asset',
    filled_quantity Decimal(76, 18) COMMENT 'In the base asset',
    filled_quote_quantity Decimal(76, 18) COMMENT 'In the quote asset',
    status String COMMENT 'new, partially_filled, filled, canceled, expired or rejected',
    reason String COMMENT 'Why the order expired or was rejected, or none',
    change String COMMENT 'The last change to the order',
    sequence Int64 COMMENT 'The command that made that change',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted'
) COMMENT 'One row for each order, as it is now'
AS SELECT
    account, symbol, order_id,
    max(event.client_order_id) AS client_order_id,
    any(event.placed_time) AS placed_time,
    any(event.side) AS side,
    any(event.type) AS type,
    any(event.self_trade) AS self_trade,
    max(event.quote_order_quantity) AS quote_order_quantity,
    max(event.display_quantity) AS display_quantity,
    max(event.expire_time) AS expire_time,
    argMin(event.trigger, position) AS trigger,
    max(event.trigger_on_mark) AS trigger_on_mark,
    max(event.stop_price) AS stop_price,
    max(event.trailing_bps) AS trailing_bps,
    max(event.other_leg_id) AS other_leg_id,
    max(event.pair_client_id) AS pair_client_id,
    argMax(event.awaits_trigger, (event.sequence, step) AS position) AS awaits_trigger,
    argMax(event.awaits_margin, position) AS awaits_margin,
    any(event.reduce_only) AS reduce_only,
    any(event.close_position) AS close_position,
    any(event.is_liquidation) AS is_liquidation,
    any(event.is_deleverage) AS is_deleverage,
    any(event.is_dealer) AS is_dealer,
    argMax(event.price, position) AS price,
    argMax(event.quantity, position) AS quantity,
    max(event.filled_quantity) AS filled_quantity,
    max(event.filled_quote_quantity) AS filled_quote_quantity,
    argMax(event.status, position) AS status,
    argMax(event.reason, position) AS reason,
    argMax(event.change, position) AS change,
    max(event.sequence) AS sequence,
    max(event.time) AS time
FROM order_events AS event
GROUP BY account, symbol, order_id;
