"""The result of decoding one request or document."""

from msgspec import Struct, field

from ingest.records import Records

MAX_REASONS = 20


class UndecodableError(ValueError):
    """Nothing in the input can be used, and sending it again will not help."""


class TooLargeError(UndecodableError):
    """The input is over a size limit."""


class Decoded(Struct):
    """The good records, and how many were rejected. A reason with nothing rejected is a warning."""

    records: Records = field(default_factory=Records)
    rejected: int = 0
    reasons: list[str] = []
    unpacked_bytes: int = 0  # The decoded size, where the input's own size understates the memory that it takes.

    def reject(self, reason: str, place: str = "", count: int = 1) -> None:
        """A reason that recurs is listed with its first place only."""
        self.rejected += count
        if len(self.reasons) < MAX_REASONS and not any(listed.endswith(reason) for listed in self.reasons):
            self.reasons.append(f"{place}: {reason}" if place else reason)

    def extend(self, other: "Decoded") -> None:
        self.records.extend(other.records)
        self.rejected += other.rejected
        self.unpacked_bytes += other.unpacked_bytes
        self.reasons = (self.reasons + other.reasons)[:MAX_REASONS]

    @property
    def message(self) -> str:
        unlisted = self.rejected - len(self.reasons)
        return "; ".join(self.reasons) + (f"; {self.rejected:,} rejected in all" if unlisted > 0 else "")
