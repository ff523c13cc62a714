-- What a digest notes about a run, so that later ones need not read it. A mark is never withdrawn.
-- speaker: leads from a trace to a hash of its only agent's name.
-- leans: leads from a conversation to a run whose analysis asked about the runs before it.
-- carries: leads from a conversation to a run that may change later ones though they ask nothing.
ALTER TABLE trace_index MODIFY COLUMN relation
    Enum8('self' = 1, 'link' = 2, 'conversation' = 3, 'run' = 4, 'speaker' = 5, 'leans' = 6, 'carries' = 7);

-- Every run's page lists its conversation's other runs, whenever they began.
ALTER TABLE runs ADD INDEX IF NOT EXISTS conversations conversation_id TYPE bloom_filter(0.01) GRANULARITY 1;
