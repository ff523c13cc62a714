"""A regression set as JSON Lines, with one case to a line."""

import codecs
from collections.abc import Iterable

import msgspec

from attribution.analysis.guards.guard import GuardError, read_guard
from attribution.contract_tests.suites.cases import Replay


class SetError(ValueError):
    """Its text names the line and what is wrong with it."""


def written_set(replays: Iterable[Replay]) -> bytes:
    return msgspec.json.Encoder().encode_lines(list(replays))


def read_set(data: bytes) -> list[Replay]:
    replays: dict[int, Replay] = {}
    try:
        data.decode()
    except UnicodeDecodeError:
        raise SetError("It is not UTF-8. Save it as UTF-8, or export it again with --output.") from None
    for number, line in enumerate(data.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        if not line.strip():
            continue
        try:
            replay = msgspec.json.decode(line, type=Replay)
            for guard in replay.case.guards:
                read_guard(guard.document())
        except (msgspec.DecodeError, GuardError, RecursionError) as error:
            raise SetError(f"Line {number} is not a case: {error}") from None
        if replays.setdefault(replay.id, replay) != replay:
            raise SetError(f"Line {number} has the id {replay.id}, which an earlier case has too.")
    if not replays:
        raise SetError("It holds no case.")
    return list(replays.values())
