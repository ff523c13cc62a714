-- Tells a read which parts can hold a trace. That matters while a burst's many small parts wait for their merge.
ALTER TABLE trace_index
    ADD COLUMN IF NOT EXISTS first_received_ns SimpleAggregateFunction(min, UInt64)
        COMMENT '0 where it is not known' CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS last_received_ns SimpleAggregateFunction(max, UInt64) CODEC(ZSTD);

ALTER TABLE records ADD STATISTICS IF NOT EXISTS received_at TYPE minmax;
