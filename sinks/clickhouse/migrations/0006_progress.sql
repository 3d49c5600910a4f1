CREATE TABLE IF NOT EXISTS progress (
    batch UInt64 COMMENT 'Every table has the events up to this batch',
    time_us Int64 COMMENT 'The time of that batch, since 1970'
) ENGINE = Memory
SETTINGS min_rows_to_keep = 8, max_rows_to_keep = 16
COMMENT 'How the audit flow tells the readers of a server what they can expect';
