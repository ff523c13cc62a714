import hashlib

import orjson

from attribution.analysis.text.words import name_key


def cause_key(environment: str, worker: str, contract: str, kind: str, subject: str = "") -> int:
    """A proxy and a trace may spell one worker differently."""
    parts = orjson.dumps([environment, name_key(worker) or worker, contract, kind, subject])
    return int.from_bytes(hashlib.blake2b(parts, digest_size=8).digest(), signed=True)
