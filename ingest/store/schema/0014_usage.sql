-- A run's tokens and cost, divided among its agents and among its models. The empty name stands for none.
-- The defaults are for rows that were stored without the division, and say that each share is unknown.
ALTER TABLE runs
    ADD COLUMN IF NOT EXISTS by_agent
        Array(Tuple(name LowCardinality(String), tokens UInt64, cost Nullable(Float64), uncounted Bool))
        DEFAULT arrayMap(agent -> (agent, 0, NULL, true), emptyArrayToSingle(agents)) CODEC(ZSTD) AFTER cost,
    ADD COLUMN IF NOT EXISTS by_model
        Array(Tuple(name LowCardinality(String), tokens UInt64, cost Nullable(Float64), uncounted Bool))
        DEFAULT arrayMap(pair -> (substring(pair, 15), 0, NULL, true),
            emptyArrayToSingle(arrayDistinct(arrayFilter(pair -> startsWith(pair, 'model_version='), versions)))
        ) CODEC(ZSTD) AFTER by_agent;

-- Whether some model call reported no tokens, so that the row's tokens are a floor. An older row shows it only where
-- no call reported any.
ALTER TABLE runs ADD COLUMN IF NOT EXISTS uncounted Bool
    DEFAULT input_tokens + output_tokens = 0 AND llm_calls > error_count AFTER cost;

ALTER TABLE turns ADD COLUMN IF NOT EXISTS uncounted Bool
    DEFAULT input_tokens + output_tokens = 0 AND llm_calls > error_count AFTER cost;
