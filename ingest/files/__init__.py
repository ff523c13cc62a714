"""Reads records from files: OTLP, chat logs, other tools' exports, trajectories and violation reports."""

from ingest.files.pieces import Position
from ingest.files.reader import Batch, Problem, find_files, last_batch, read_batches, read_records
from ingest.history.scores import SpanScores

__all__ = ["Batch", "Position", "Problem", "SpanScores", "find_files", "last_batch", "read_batches", "read_records"]
