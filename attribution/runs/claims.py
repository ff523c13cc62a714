"""How workers share a digest. They analyse side by side, but only the holder of the lock chooses or writes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from django.conf import settings
from django.db import OperationalError

from attribution.jobs.leases import confirm, lease
from attribution.runs.models import Claim


class Written(NamedTuple):
    """What one digest wrote, so that other workers can tell whether their analysis is stale."""

    trace_ids: list[str]
    # By conversation, the start of the earliest run that changed, and of the earliest that affects later runs.
    changed: dict[str, int]
    carried: dict[str, int]


class Share:
    """One worker's part in a project's digest. It begins with the project's lock held."""

    def __init__(self, project_id: int, lock: ExitStack, claim: ExitStack) -> None:
        self.project_id = project_id
        self._lock, self._until_done = lock, claim
        self._claim: Claim | None = None
        self._is_locked = True

    def claimed_by_others(self) -> set[str]:
        """The traces that other workers have claimed. Deletes the claims of workers that have died."""
        claimed = set()
        for claim in self._others():
            with lease(str(claim)) as is_abandoned:
                if is_abandoned:
                    claim.delete()
                else:
                    claimed.update(claim.trace_ids)
        return claimed

    def claim(self, trace_ids: list[str]) -> None:
        """Claims the batch and releases the lock. Without a broker there are no other workers, so it does nothing."""
        if not settings.BROKER_URL:
            return
        self._claim = Claim.objects.create(project_id=self.project_id, trace_ids=trace_ids)
        self._until_done.enter_context(lease(str(self._claim), wait=True))
        self._until_done.callback(Claim.objects.filter(pk=self._claim.pk).delete)
        self._lock.close()
        self._is_locked = False

    @contextmanager
    def writing(self) -> Iterator[list[Written]]:
        """Holds the lock, and gives what others have written since the claim."""
        if self._is_locked or not self._claim:
            self.confirm()
            yield []
            return
        with lease(_lock_name(self.project_id), wait=True):
            if not (claim := Claim.objects.filter(pk=self._claim.pk).first()):
                raise OperationalError("Its batch was taken back, by a deletion or because its lock was lost.")
            self._is_locked = True
            try:
                yield [Written(*written) for written in claim.overtaken]
            finally:
                self._is_locked = False

    def confirm(self) -> None:
        confirm(_lock_name(self.project_id))

    def announce(self, written: Written) -> None:
        for claim in self._others():
            claim.overtaken.append(written)
            Claim.objects.filter(pk=claim.pk).update(overtaken=claim.overtaken)

    def _others(self) -> list[Claim]:
        claims = Claim.objects.filter(project_id=self.project_id) if settings.BROKER_URL else ()
        return [claim for claim in claims if claim != self._claim]


@contextmanager
def share_of(project_id: int, may_wait: bool) -> Iterator[Share | None]:
    """None if the lock is held. While batches are claimed it is held only briefly, and worth waiting for."""
    wait = may_wait and bool(settings.BROKER_URL) and Claim.objects.filter(project_id=project_id).exists()
    with ExitStack() as claim, ExitStack() as lock:
        is_held = lock.enter_context(lease(_lock_name(project_id), wait))
        yield Share(project_id, lock, claim) if is_held else None


@contextmanager
def digest_stopped(project_id: int) -> Iterator[None]:
    """Pauses the project's digest and cancels its claims, so that records read earlier are not written back."""
    with lease(_lock_name(project_id), wait=True):
        Claim.objects.filter(project_id=project_id).delete()
        yield


def _lock_name(project_id: int) -> str:
    return f"digest-{project_id}"
