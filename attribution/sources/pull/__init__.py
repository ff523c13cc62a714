"""Stores what `ingest.pull` reads, and keeps each source's progress."""
