import hashlib

from attribution.analysis.text.words import name_key
from ingest.json_text import json_bytes


def cause_key(environment: str, worker: str, contract: str, kind: str, subject: str = "") -> int:
    """A proxy and a trace may spell one worker differently."""
    parts = json_bytes([environment, name_key(worker) or worker, contract, kind, subject])
    return int.from_bytes(hashlib.blake2b(parts, digest_size=8).digest(), signed=True)
