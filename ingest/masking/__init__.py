"""Takes credentials, a project's patterns, or all content out of records."""

from ingest.masking.masker import Masker
from ingest.masking.patterns import READY, compile_pattern

__all__ = ["READY", "Masker", "compile_pattern"]
