"""The one way in. Every source hands its records to `accept`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from attribution import trace_store
from attribution.projects.models import ApiKey, Project
from attribution.sources import ledger, masking
from attribution.sources.models import Masking, Source
from ingest.decoded import Decoded
from ingest.records import Records
from ingest.store.errors import Overloaded, StorageUnavailable


@dataclass(frozen=True)
class Sender:
    project: Project
    source: Source
    place: str = ""  # Tells a reader of the Sources page which sender to fix: a key's name, or a file.
    history: bool = False  # The records predate the source's setup, so like an import they page nobody.

    @classmethod
    def of_request(cls, key: ApiKey, headers: Mapping[str, str], source: Source) -> "Sender":
        imported = headers.get("X-Backtrail-Import", "").lower() == "true"
        return cls(key.project, Source.IMPORT if imported else source, f"key {key.name}")


def accept(sender: Sender, decoded: Decoded) -> None:
    """Returns once the records are on disk. On Overloaded or StorageUnavailable, the source must deliver them again.

    `decoded` is left as it was stored: masked, and with the records of deleted traces rejected.
    """
    masking.admit(sender.project.id, decoded)
    if records := decoded.records:
        try:
            trace_store.writer().write(sender.project.id, records, sender.history or sender.source == Source.IMPORT)
        except (Overloaded, StorageUnavailable) as error:
            turn_away(sender, str(error), temporary=True)
            raise
    notes = [ledger.Note(sender.place, decoded.message, decoded.rejected)] if decoded.reasons else []
    tally(sender, decoded.records, notes)


def store_missing_rules() -> None:
    """Creates each project's masking rules ahead of first use, so that no export waits for that write."""
    for project_id in Project.objects.exclude(id__in=Masking.objects.values("project_id")).values_list("id", flat=True):
        masking.rules_of(project_id)


def turn_away(sender: Sender, reason: str, temporary: bool = False) -> None:
    """Notes a wholly refused delivery for the Sources page. A permanent refusal counts as one rejected record."""
    tally(sender, Records(), [ledger.Note(sender.place, reason, records=0 if temporary else 1, temporary=temporary)])


def tally(sender: Sender, stored: Records, notes: list[ledger.Note]) -> None:
    masked = [replace(note, reason=masking.reason(sender.project.id, note.reason)) for note in notes]
    ledger.record(sender.project.id, sender.source, stored, masked)
