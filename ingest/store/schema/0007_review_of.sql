ALTER TABLE runs ADD COLUMN IF NOT EXISTS review_of LowCardinality(String)
    COMMENT 'The model whose suspect was reviewed. Empty for the rules' AFTER review;
