ALTER TABLE runs ADD COLUMN IF NOT EXISTS traits Array(String)
    COMMENT 'What it did, for comparing with bad runs' CODEC(ZSTD) AFTER flags;

ALTER TABLE runs ADD COLUMN IF NOT EXISTS guards Array(UInt32)
    COMMENT 'Those that could tell whether it had their fault' CODEC(ZSTD) AFTER traits;

ALTER TABLE causes ADD COLUMN IF NOT EXISTS traits Array(String)
    COMMENT 'Of the conversation so far, for a bad outcome with no root' CODEC(ZSTD) AFTER reason;

ALTER TABLE causes ADD COLUMN IF NOT EXISTS suspect_trait String CODEC(ZSTD) AFTER traits;

ALTER TABLE causes ADD COLUMN IF NOT EXISTS harm UInt8
    COMMENT '1 if the step changed something, 2 if that is hard to take back' AFTER bad;
