-- Level 1 misses much of the history that model calls repeat. Stored parts take the new level as they are merged.
ALTER TABLE records MODIFY COLUMN attributes CODEC(ZSTD(3));
