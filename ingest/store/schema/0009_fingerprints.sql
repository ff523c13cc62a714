ALTER TABLE turns ADD COLUMN IF NOT EXISTS instructions_version LowCardinality(String) AFTER service_version,
    ADD COLUMN IF NOT EXISTS tools_version LowCardinality(String) AFTER instructions_version;

ALTER TABLE violations ADD COLUMN IF NOT EXISTS instructions_version LowCardinality(String) AFTER service_version,
    ADD COLUMN IF NOT EXISTS tools_version LowCardinality(String) AFTER instructions_version;

ALTER TABLE turn_values ADD COLUMN IF NOT EXISTS checked Int8
    COMMENT '1 where a contract judged the turn, -1 where none did, 0 where that was not kept' AFTER violated;
