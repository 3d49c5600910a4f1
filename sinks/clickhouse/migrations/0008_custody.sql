-- Atoms are the whole numbers of a chain, such as wei, and may be finer than the ledger.

CREATE TABLE IF NOT EXISTS chain_versions (
    sequence Int64 COMMENT 'The command that configured the chain',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    chain LowCardinality(String) COMMENT 'Its name in the configuration',
    asset LowCardinality(String) COMMENT 'Its name, such as BTC',
    network String COMMENT 'A chain id, or a genesis hash',
    contract String COMMENT 'Of a token, or empty for the coin of the chain',
    decimals UInt8 COMMENT 'An atom is 10 to the minus this',
    confirmations Int64 COMMENT 'That a transaction needs before it is booked',
    withdrawal_fee Decimal(76, 18) COMMENT 'Taken out of each withdrawal',
    min_withdrawal Decimal(76, 18) COMMENT 'With the fee',
    hot String COMMENT 'The address that pays withdrawals',
    warm String COMMENT 'The address that refills it',
    cold String COMMENT 'The address whose key is offline',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'One row for each asset of a chain, each time that the chain is configured';

CREATE TABLE IF NOT EXISTS deposit_addresses (
    sequence Int64 COMMENT 'The command that assigned the address',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    account Int32 COMMENT 'The customer',
    chain LowCardinality(String) COMMENT 'Its name in the configuration',
    address String COMMENT 'For every asset on that chain',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY (account, chain)
SETTINGS {storage}
COMMENT 'One row for each address that a customer has been given';

CREATE TABLE IF NOT EXISTS deposit_events (
    sequence Int64 COMMENT 'The command that credited or reversed it',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    account Int32 COMMENT 'The customer',
    chain LowCardinality(String) COMMENT 'Its name in the configuration',
    asset LowCardinality(String) COMMENT 'Its name, such as BTC',
    address String COMMENT 'That it was sent to',
    hash String COMMENT 'Of the transaction',
    output Int64 COMMENT 'The index of its output or log entry',
    height Int64 COMMENT 'Of its block',
    amount Decimal(76, 18) COMMENT 'As credited, which is rounded down',
    repaid Decimal(76, 18) COMMENT 'The part of that which went to a debt',
    atoms Int256 COMMENT 'Exactly what arrived',
    position UInt32 COMMENT 'Among the deposits of its transaction, from 0',
    is_reversal Bool COMMENT 'Whether a reorganisation took it back',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY (account, sequence)
SETTINGS {storage}
COMMENT 'One row for each credit of a deposit, and each reversal of one';

CREATE TABLE IF NOT EXISTS withdrawal_steps (
    sequence Int64 COMMENT 'The command that made the step',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    withdrawal_id Int64 COMMENT 'The sequence of its first step',
    account Int32 COMMENT 'The customer',
    chain LowCardinality(String) COMMENT 'Its name in the configuration',
    asset LowCardinality(String) COMMENT 'Its name, such as BTC',
    amount Decimal(76, 18) COMMENT 'With the fee',
    fee Decimal(76, 18) COMMENT 'What the exchange keeps of it',
    address String COMMENT 'Where it goes',
    client_id String COMMENT 'The name that the client gave, or empty',
    requested_time DateTime64(6, 'UTC') COMMENT 'When it was asked for',
    due_time DateTime64(6, 'UTC') COMMENT 'It is not paid before this, which is later for a new address',
    stage LowCardinality(String) COMMENT 'reserved, approved, queued, rejected, signed, broadcast, unknown, confirmed, failed, refunded or, after a reorganisation, unpaid or recalled',
    approvals_needed UInt8 COMMENT 'From different operators',
    approvers String COMMENT 'Those who have approved, joined by commas',
    hash String COMMENT 'Of the latest attempt or, at the end, the one that was mined. Empty until it is signed',
    remark String COMMENT 'Why it waits, or why it failed',
    operator LowCardinality(String) COMMENT 'Who approved or rejected it in this step, or empty',
    INDEX by_sequence sequence TYPE minmax,
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY (account, withdrawal_id)
SETTINGS {storage}
COMMENT 'One row for each step of a withdrawal, with its state after the step';

CREATE TABLE IF NOT EXISTS payment_events (
    sequence Int64 COMMENT 'The command that changed the payment',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    chain LowCardinality(String) COMMENT 'Its name in the configuration',
    hash String COMMENT 'Of the transaction',
    status LowCardinality(String) COMMENT 'signed, broadcast, unknown, confirmed, failed, displaced (a rival was mined) or reorganised',
    purpose LowCardinality(String) COMMENT 'On the first row: withdrawal, sweep, gas, rebalance or refill',
    withdrawals UInt32 COMMENT 'On the first row: how many it pays',
    operator LowCardinality(String) COMMENT 'On the first row: who sent it, or empty',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'One row for each change to a transaction that the exchange signed';

CREATE TABLE IF NOT EXISTS chain_transactions (
    sequence Int64 COMMENT 'The command that booked or reversed it',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    chain LowCardinality(String) COMMENT 'Its name in the configuration',
    hash String COMMENT 'Of the transaction',
    height Int64 COMMENT 'Of its block',
    purpose LowCardinality(String) COMMENT 'Of ours: withdrawal, sweep, gas, rebalance or refill. Otherwise deposit, funding (of a wallet of the house) or stranger (it spent our coins, and is not in the log)',
    succeeded Bool COMMENT 'False if it was mined and reverted',
    fee_asset LowCardinality(String) COMMENT 'The coin of the chain',
    fee Decimal(76, 18) COMMENT 'What the exchange paid, rounded up. Below 0 in a reversal',
    fee_atoms Int256 COMMENT 'The same, exactly',
    is_reversal Bool COMMENT 'Whether a reorganisation took it back',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'One row for each confirmed transaction that touched our addresses, and each reversal of one';

CREATE TABLE IF NOT EXISTS coin_changes (
    sequence Int64 COMMENT 'The command that booked or reversed it',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    chain LowCardinality(String) COMMENT 'Its name in the configuration',
    hash String COMMENT 'Of the transaction',
    coin String COMMENT 'An unspent output, or the balance of an address in one asset',
    address String COMMENT 'Whose coin it is',
    asset LowCardinality(String) COMMENT 'Its name, such as BTC',
    atoms Int256 COMMENT 'Gained or, below 0, lost',
    INDEX by_time time TYPE minmax
) ENGINE = MergeTree ORDER BY sequence
SETTINGS {storage}
COMMENT 'One row for each gain or loss of one of our coins, reversals included';

CREATE VIEW IF NOT EXISTS chain_assets (
    chain String COMMENT 'Its name in the configuration',
    asset String COMMENT 'Its name, such as BTC',
    network String COMMENT 'A chain id, or a genesis hash',
    contract String COMMENT 'Of a token, or empty for the coin of the chain',
    decimals UInt8 COMMENT 'An atom is 10 to the minus this',
    confirmations Int64 COMMENT 'That a transaction needs before it is booked',
    withdrawal_fee Decimal(76, 18) COMMENT 'Taken out of each withdrawal',
    min_withdrawal Decimal(76, 18) COMMENT 'With the fee',
    hot String COMMENT 'The address that pays withdrawals',
    warm String COMMENT 'The address that refills it',
    cold String COMMENT 'The address whose key is offline',
    atoms_in_one Decimal(76, 0) COMMENT '10 to the power of decimals'
) COMMENT 'One row for each asset of each chain, as it is now'
AS SELECT * EXCEPT (sequence, time), toDecimal256(concat('1', repeat('0', decimals)), 0) AS atoms_in_one
FROM chain_versions ORDER BY chain, asset, sequence DESC LIMIT 1 BY chain, asset;

CREATE VIEW IF NOT EXISTS deposits (
    deposit_id Int64 COMMENT 'Never changes, and ascends with time',
    time DateTime64(6, 'UTC') COMMENT 'When it was first credited',
    account Int32 COMMENT 'The customer',
    chain String COMMENT 'Its name in the configuration',
    asset String COMMENT 'Its name, such as BTC',
    address String COMMENT 'That it was sent to',
    hash String COMMENT 'Of the transaction',
    output Int64 COMMENT 'The index of its output or log entry',
    height Int64 COMMENT 'Of its block',
    amount Decimal(76, 18) COMMENT 'As credited, which is rounded down',
    repaid Decimal(76, 18) COMMENT 'The part of that which went to a debt',
    atoms Int256 COMMENT 'Exactly what arrived',
    uncredited_atoms Int256 COMMENT 'The part that is too fine to credit, which the house keeps',
    status String COMMENT 'credited or reversed',
    reversals UInt64 COMMENT 'How often a reorganisation has taken it back',
    sequence Int64 COMMENT 'The command that last credited or reversed it',
    changed_time DateTime64(6, 'UTC') COMMENT 'When that command was admitted'
) COMMENT 'One row for each confirmed deposit, as it is now'
AS SELECT
    deposit_id, time, account, chain, asset, address, hash, output, height, amount, repaid, atoms,
    atoms - toInt256(amount * atoms_in_one) AS uncredited_atoms,
    if(is_reversal, 'reversed', 'credited') AS status, reversals, sequence, changed_time
FROM (
    SELECT
        account, chain, hash, min(event.sequence) * 65536 + position AS deposit_id,
        argMax(event.asset, event.sequence) AS asset, argMax(event.address, event.sequence) AS address,
        argMax(event.output, event.sequence) AS output, argMax(event.height, event.sequence) AS height,
        argMax(event.amount, event.sequence) AS amount, argMax(event.repaid, event.sequence) AS repaid,
        argMax(event.atoms, event.sequence) AS atoms, argMax(event.is_reversal, event.sequence) AS is_reversal,
        min(event.time) AS time, max(event.time) AS changed_time,
        countIf(event.is_reversal) AS reversals, max(event.sequence) AS sequence
    FROM deposit_events AS event GROUP BY account, chain, hash, position
) AS deposit
JOIN (SELECT chain, asset, atoms_in_one FROM chain_assets) AS listed USING (chain, asset);

CREATE VIEW IF NOT EXISTS withdrawals (
    withdrawal_id Int64 COMMENT 'The sequence of its first step',
    account Int32 COMMENT 'The customer',
    chain String COMMENT 'Its name in the configuration',
    asset String COMMENT 'Its name, such as BTC',
    amount Decimal(76, 18) COMMENT 'With the fee',
    fee Decimal(76, 18) COMMENT 'What the exchange keeps of it',
    address String COMMENT 'Where it goes',
    client_id String COMMENT 'The name that the client gave, or empty',
    requested_time DateTime64(6, 'UTC') COMMENT 'When it was asked for',
    due_time DateTime64(6, 'UTC') COMMENT 'It is not paid before this, which is later for a new address',
    stage String COMMENT 'reserved, approved, queued, rejected, signed, broadcast, unknown, confirmed, failed, refunded or, after a reorganisation, unpaid or recalled',
    approvals_needed UInt8 COMMENT 'From different operators',
    approvers String COMMENT 'Those who have approved, joined by commas',
    hash String COMMENT 'Of the latest attempt or, at the end, the one that was mined. Empty until it is signed',
    remark String COMMENT 'Why it waits, or why it failed',
    is_open Bool COMMENT 'Whether its funds are still held',
    was_rejected Bool COMMENT 'By an operator',
    has_failed Bool COMMENT 'Whether it was refunded because its transaction reverted',
    sequence Int64 COMMENT 'The command that made its last step',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted'
) COMMENT 'One row for each withdrawal, as it is now'
AS SELECT
    withdrawal_id, account,
    argMax(event.chain, event.sequence) AS chain, argMax(event.asset, event.sequence) AS asset,
    argMax(event.amount, event.sequence) AS amount, argMax(event.fee, event.sequence) AS fee,
    argMax(event.address, event.sequence) AS address, argMax(event.client_id, event.sequence) AS client_id,
    argMax(event.requested_time, event.sequence) AS requested_time, argMax(event.due_time, event.sequence) AS due_time,
    argMax(event.stage, event.sequence) AS stage, argMax(event.approvals_needed, event.sequence) AS approvals_needed,
    argMax(event.approvers, event.sequence) AS approvers, argMax(event.hash, event.sequence) AS hash,
    argMax(event.remark, event.sequence) AS remark,
    stage NOT IN ('confirmed', 'refunded') AS is_open, max(event.stage = 'rejected') AS was_rejected,
    stage = 'refunded' AND maxIf(event.sequence, event.stage = 'failed') = sequence - 1 AS has_failed,
    max(event.sequence) AS sequence, max(event.time) AS time
FROM withdrawal_steps AS event GROUP BY account, withdrawal_id;

CREATE VIEW IF NOT EXISTS payments (
    chain String COMMENT 'Its name in the configuration',
    hash String COMMENT 'Of the transaction',
    signed_time DateTime64(6, 'UTC') COMMENT 'When it was logged, which is before it was sent',
    purpose String COMMENT 'withdrawal, sweep, gas, rebalance or refill',
    withdrawals UInt32 COMMENT 'How many it pays. Their steps have its hash',
    operator String COMMENT 'Who sent it, or empty',
    status String COMMENT 'signed, broadcast, unknown, confirmed, failed, displaced (a rival was mined) or reorganised',
    sequence Int64 COMMENT 'The command that last changed it',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted'
) COMMENT 'One row for each transaction that the exchange signed, as it is now'
AS SELECT
    chain, hash, min(event.time) AS signed_time, max(event.purpose) AS purpose,
    max(event.withdrawals) AS withdrawals, max(event.operator) AS operator,
    argMax(event.status, event.sequence) AS status, max(event.sequence) AS sequence, max(event.time) AS time
FROM payment_events AS event GROUP BY chain, hash;

CREATE VIEW IF NOT EXISTS network_fees (
    day Date COMMENT 'In UTC',
    chain String COMMENT 'Its name in the configuration',
    asset String COMMENT 'Its name, such as BTC',
    purpose String COMMENT 'As in chain_transactions',
    transactions Int64 COMMENT 'Less those that were reversed',
    fees Decimal(76, 18) COMMENT 'As booked',
    atoms Int256 COMMENT 'Exactly'
) COMMENT 'One row for each day, chain and purpose for which the exchange paid the network'
AS SELECT
    toDate(time) AS day, chain, fee_asset AS asset, purpose,
    sum(if(is_reversal, -1, 1)) AS transactions, sum(fee) AS fees, sum(fee_atoms) AS atoms
FROM chain_transactions WHERE fee_atoms != 0 GROUP BY day, chain, asset, purpose;

CREATE VIEW IF NOT EXISTS wallet_balances (
    chain String COMMENT 'Its name in the configuration',
    wallet String COMMENT 'deposits (the addresses of customers), hot, warm or cold',
    asset String COMMENT 'Its name, such as BTC',
    atoms Int256 COMMENT 'Exactly',
    amount Decimal(76, 18) COMMENT 'The same, in whole coins'
) COMMENT 'One row for each wallet and asset of each chain, as of its last scan'
AS SELECT
    chain, multiIf(address = hot, 'hot', address = warm, 'warm', address = cold, 'cold', 'deposits') AS wallet,
    asset, sum(change.atoms) AS atoms, toDecimal256(atoms, 18) / any(atoms_in_one) AS amount
FROM coin_changes AS change JOIN chain_assets AS listed USING (chain, asset)
GROUP BY chain, wallet, asset;

CREATE VIEW IF NOT EXISTS balance_changes (
    sequence Int64 COMMENT 'The command that made the change',
    time DateTime64(6, 'UTC') COMMENT 'When that command was admitted',
    account Int32 COMMENT 'Customers count from 1. house_accounts names those below 0',
    wallet String COMMENT 'spot, futures, isolated (one for each symbol) or debt. Custody also has deposits, hot, warm and cold',
    symbol String COMMENT 'The market of an isolated wallet, or empty',
    asset String COMMENT 'Its name, such as BTC',
    total_change Decimal(76, 18) COMMENT 'The amount of a journal line, or 0',
    held_change Decimal(76, 18) COMMENT 'What a spot order or a withdrawal set aside or, below 0, gave up'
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
WHERE hold_change != 0
UNION ALL
SELECT
    sequence, time, account, 'spot' AS wallet, '' AS symbol, asset, toDecimal256(0, 18) AS total_change,
    if(stage IN ('confirmed', 'refunded'), -amount, amount) AS held_change
FROM withdrawal_steps WHERE stage IN ('reserved', 'unpaid', 'recalled', 'confirmed', 'refunded');

CREATE VIEW IF NOT EXISTS balances_at
COMMENT 'balances_at(moment = TIME): each account, wallet, symbol and asset with its available, held and total after every command up to that time'
AS SELECT
    account, wallet, symbol, asset,
    sum(total_change - held_change) AS available, sum(held_change) AS held, sum(total_change) AS total
FROM balance_changes WHERE time <= {moment:DateTime64(6, 'UTC')}
GROUP BY account, wallet, symbol, asset;
