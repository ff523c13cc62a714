-- The messages and instructions that model calls repeat, each once in an hour. Records name them by their keys.
CREATE TABLE IF NOT EXISTS passages
(
    project_id UInt32,
    hour DateTime('UTC') COMMENT 'Of the records that name it' CODEC(ZSTD),
    key FixedString(16),
    content String COMMENT 'JSON' CODEC(ZSTD(6)),
    sweep UInt32 COMMENT 'The last that had begun when it was written. Only a later one may remove it' CODEC(ZSTD),
    row_id UInt64 DEFAULT rand64() COMMENT 'What a deletion names, since a key would confirm a guess at the text',
    INDEX words content TYPE text(
        tokenizer = asciiCJK,
        preprocessor = lower(replaceRegexpAll(
            replaceAll(replaceAll(content, '\\n', ' '), '\\t', ' '), '\\\\u[0-9a-fA-F]{4}', '\\0 '
        ))
    )
)
ENGINE = ReplacingMergeTree(sweep)
PARTITION BY toYYYYMM(hour)
ORDER BY (project_id, hour, key)
SETTINGS index_granularity = 256, index_granularity_bytes = 1048576, merge_max_block_size_bytes = 2097152,
    merge_selector_small_parts_min_count = 150, max_parts_to_merge_at_once = 150,
    merge_selector_small_parts_max_age = 60, merge_selector_small_parts_threshold = 4194304,
    max_bytes_to_merge_at_max_space_in_pool = 1073741824,
    fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- Counts the removals of passages, so that a writer can tell whether those that it wrote are still there.
CREATE TABLE IF NOT EXISTS sweeps
(
    project_id UInt32,
    sweep UInt32
)
ENGINE = ReplacingMergeTree(sweep)
ORDER BY (project_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

ALTER TABLE records
    ADD COLUMN IF NOT EXISTS passage_keys String COMMENT 'Joined, in order' CODEC(ZSTD) AFTER resource,
    ADD COLUMN IF NOT EXISTS passage_counts String
        COMMENT 'JSON: how many make up each attribute that was taken out' CODEC(ZSTD) AFTER passage_keys,
    ADD COLUMN IF NOT EXISTS passage_bytes UInt32 COMMENT 'What they add to `attributes`' CODEC(ZSTD) AFTER passage_counts;

ALTER TABLE records MODIFY COLUMN version UInt64
    MATERIALIZED bitShiftLeft(toUInt64(length(attributes) + passage_bytes + length(details)), 16)
        + toUInt16(xxh3(attributes, passage_keys, details, name, start_ns, end_ns, status)) CODEC(T64, ZSTD);
