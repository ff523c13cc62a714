"""The watched folder. Files are only read, never moved or changed: their writer may still have them open."""

import hashlib
import logging
import os
import time
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db import DatabaseError

from attribution.projects.models import DEFAULT_SLUG, Project
from attribution.sources import intake, ledger, masking
from attribution.sources.models import Source, WatchedFile
from ingest.decoded import Decoded
from ingest.files import Batch, Position, Problem, find_files, read_batches
from ingest.files.reader import UNREADABLE_FOLDER
from ingest.records import Records
from ingest.store.errors import Overloaded, StorageUnavailable
from ingest.values import content_id, storable

# A file that has not changed for this long is taken to be whole.
QUIET_SECONDS = 3
# How long one large file may keep the others waiting.
TURN_SECONDS = 10
MAX_SET_ASIDE_BYTES = 64 * 2**20

_FINGERPRINT_BYTES = 4096

logger = logging.getLogger(__name__)


def inbox() -> Path:
    return Path(settings.DATA_DIR) / "inbox"


def inbox_of(project: Project) -> Path:
    return inbox() if project.slug == DEFAULT_SLUG else inbox() / project.slug


def set_aside_folder(project: Project) -> Path:
    return Path(settings.DATA_DIR) / "set-aside" / project.slug


def scan(now: float) -> None:
    """Stores what is new in every file. A fault of storage is raised, and the next scan resumes at the checkpoint."""
    known = list(WatchedFile.objects.all())
    by_inode = {(watched.project_id, watched.inode): watched for watched in known}
    # A link and its target are one file.
    paths = {os.path.realpath(path): path for path in find_files(inbox())}.values()
    projects = {project.slug: project for project in Project.objects.all()} if paths else {}
    seen, began = set(), time.monotonic()
    for path in paths:
        owners, refusal = _owners(path, projects)
        for project in filter(None, owners):
            # Earlier files take time, and by the scan's first clock reading a growing one would look quiet.
            seen.add(_visit(project, path, by_inode, now + time.monotonic() - began, refusal))
    # A rotation during the scan can hide a file from it. That file is read again, which stores nothing twice.
    for watched in known:
        if watched.pk not in seen:
            watched.delete()


def _owners(path: Path, projects: dict[str, Project]) -> tuple[list[Project | None], str]:
    """The projects whose Sources page lists the path, and the reason if it is not to be read."""
    if path == inbox():
        return [*projects.values()], UNREADABLE_FOLDER
    (top, *below), default = path.relative_to(inbox()).parts, projects.get(DEFAULT_SLUG)
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where permission is denied
        return [projects.get(top, default)], UNREADABLE_FOLDER
    if below and top not in projects:
        return [default], f"No project has the slug {top!r}. Move the file up, or into a project's folder"
    return [projects[top] if below else default], ""


def _visit(
    project: Project, path: Path, by_inode: dict[tuple[int, str], WatchedFile], now: float, refusal: str
) -> int | None:
    try:
        stat = path.stat()
    except FileNotFoundError:
        return None
    # Found by inode, a rotated file keeps its checkpoint under its new name.
    inode = str(stat.st_ino or content_id(storable(str(path))))
    watched = by_inode.get((project.id, inode)) or WatchedFile(project=project, inode=inode)
    name = storable(path.name if path == inbox() else path.relative_to(inbox()).as_posix())
    unchanged = (watched.size, watched.modified_ns, watched.name) == (stat.st_size, stat.st_mtime_ns, name)
    if watched.caught_up and unchanged:
        return watched.pk
    watched.name = name
    if refusal:
        _note_unread(project, watched, stat, refusal, changed=not unchanged)
        return watched.pk
    try:
        with path.open("rb") as file:
            # Another file may have taken the name since the look above. The next scan will find both.
            if os.path.samestat(opened := os.fstat(file.fileno()), stat):
                _read(project, watched, file, opened, now)
    except OSError as error:
        _note_unread(project, watched, stat, error.strerror or str(error), changed=not unchanged)
    except (Overloaded, StorageUnavailable, DatabaseError):
        raise
    except Exception:
        # One file must not keep the others from being read, nor be tried again until it changes.
        logger.exception("Reading %s failed", path)
        watched.end_problem, watched.caught_up = "Reading it failed; the server's log says why", True
        watched.save()
    return watched.pk


def _note_unread(project: Project, watched: WatchedFile, stat: os.stat_result, reason: str, changed: bool) -> None:
    """The file is tried again at every scan, since a change of permissions does not show in its size or time."""
    if watched.end_problem != reason:
        intake.turn_away(intake.Sender(project, Source.FOLDER, watched.name), reason)
    elif not changed:
        return
    watched.size, watched.modified_ns, watched.end_problem = stat.st_size, stat.st_mtime_ns, reason
    watched.caught_up = False
    watched.save()


def _read(project: Project, watched: WatchedFile, file: IO[bytes], stat: os.stat_result, now: float) -> None:
    if not _only_grew(watched, file, stat):
        watched.offset = watched.line = 0
        watched.passed_problem = ""
    if not watched.offset and not watched.line:
        watched.records = 0
    watched.end_problem = ""
    watched.size, watched.modified_ns, watched.caught_up = stat.st_size, stat.st_mtime_ns, False
    watched.fingerprint = _fingerprint(file, stat.st_size)
    growing = abs(now - stat.st_mtime) < QUIET_SECONDS
    deadline = time.monotonic() + TURN_SECONDS
    start = Position(watched.offset, watched.line)
    for batch in read_batches(file, watched.name, start, growing):
        _store(project, watched, batch)
        # A file that must be read whole has no checkpoint inside, so stopping would restart it at every turn.
        if time.monotonic() > deadline and batch.bytes_read < stat.st_size and batch.position != start:
            return
    watched.caught_up = not batch.waiting
    watched.save()


def _only_grew(watched: WatchedFile, file: IO[bytes], stat: os.stat_result) -> bool:
    """False for a file that was truncated, edited or replaced, even if it has since outgrown its old size."""
    if stat.st_size == watched.size and stat.st_mtime_ns != watched.modified_ns:
        return False
    return stat.st_size >= watched.size and _fingerprint(file, watched.size) == watched.fingerprint


def _fingerprint(file: IO[bytes], size: int) -> str:
    digest, length = hashlib.blake2b(digest_size=16), min(size, _FINGERPRINT_BYTES)
    for offset in (0, size - length):
        file.seek(offset)
        digest.update(file.read(length))
    file.seek(0)
    return digest.hexdigest()


def _store(project: Project, watched: WatchedFile, batch: Batch) -> None:
    sender = intake.Sender(project, Source.FOLDER, watched.name)
    intake.accept(sender, stored := Decoded(batch.records))
    notes = [ledger.Note(problem.place, problem.reason, problem.rejected) for problem in batch.problems]
    intake.tally(sender, Records(), notes)
    rejected = [problem for problem in batch.problems if problem.rejected]
    if passed := [problem for problem in rejected if not problem.at_end]:
        watched.passed_problem = _summary(project, passed[-1])
    _set_aside(project, watched.name, rejected)
    if rejected and rejected[-1].at_end:
        watched.end_problem = _summary(project, rejected[-1])
    # Only now that the records are on disk may the checkpoint pass them.
    watched.offset, watched.line = batch.position
    watched.bytes_read = batch.bytes_read
    watched.records += len(stored.records)
    watched.save()


def _summary(project: Project, problem: Problem) -> str:
    reason = masking.reason(project.id, problem.reason)[: ledger.MAX_REASON_CHARS]
    return f"Line {problem.line}: {reason}" if problem.line else reason


def _set_aside(project: Project, name: str, problems: list[Problem]) -> None:
    """Keeps the text that could not be read, which rotation would in time delete."""
    target = set_aside_folder(project) / name
    # Past the checkpoint, only a whole line is sure to stay unreadable. It is met again each time that the file grows.
    final = (one for one in problems if not one.at_end or one.data.find(b"\n") == len(one.data) - 1)
    copies = [
        (copy.rstrip(b"\r\n") + b"\n", one.at_end) for one in final if (copy := masking.raw_copy(project.id, one.data))
    ]
    if not copies:
        return
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("a+b") as file:
            file.seek(0)
            kept = set(file) if any(at_end for _, at_end in copies) else set()
            file.seek(0, os.SEEK_END)
            for line, at_end in copies:
                if file.tell() < MAX_SET_ASIDE_BYTES and not (at_end and line in kept):
                    file.write(line)
    except OSError as error:
        logger.warning("The unreadable part of %s was not copied to %s: %s", name, target, error)
