ALTER TABLE turns ADD COLUMN IF NOT EXISTS clauses LowCardinality(String)
    COMMENT 'JSON: those not kept, by contract, type and state. Empty beside checks where it is not known' AFTER checks;
