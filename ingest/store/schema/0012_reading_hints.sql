-- Tells a read which parts can hold a trace. That matters while a burst's many small parts wait for their merge.
ALTER TABLE trace_index
    ADD COLUMN IF NOT EXISTS first_received_ns SimpleAggregateFunction(min, UInt64)
        COMMENT '0 where it is not known' CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS last_received_ns SimpleAggregateFunction(max, UInt64) CODEC(ZSTD);

ALTER TABLE records ADD STATISTICS IF NOT EXISTS received_at TYPE minmax;

-- Lets a run's page read its trace and the others of its conversation together.
ALTER TABLE trace_index ADD COLUMN IF NOT EXISTS conversation SimpleAggregateFunction(max, String)
    COMMENT 'One that the trace names. Empty where it is not known' CODEC(ZSTD);
