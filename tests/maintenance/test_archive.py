import io
import subprocess
import sys
from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attribution.maintenance.backups import archive
from attribution.maintenance.backups.archive import BackupError, Manifest, Piece
from attribution.maintenance.backups.writing import save_checked
from tests.support.processes import Program

MANIFEST = Manifest(1, "0.1.0", datetime(2026, 1, 1, tzinfo=UTC), 0, [], [], {}, {}, 3, "")
PIECES = [Piece("database", "users", b'[1,"ada"]\n'), Piece("clickhouse", "records", b"1\ta\n2\t\xff\n")]
WHOLE = b"".join(archive.write(MANIFEST, PIECES))


def contents(data):
    manifest, pieces = archive.read(io.BytesIO(data))
    return manifest, list(pieces)


def test_what_is_written_is_read_back():
    assert contents(WHOLE) == (MANIFEST, PIECES)


def test_no_changed_or_missing_byte_alters_the_contents_unnoticed():
    for place in range(0, len(WHOLE), 3):
        for damaged in (WHOLE[:place], WHOLE[:place] + bytes([WHOLE[place] ^ 0x81]) + WHOLE[place + 1 :]):
            try:
                found = contents(damaged)
            except BackupError:
                continue
            # Only padding was hit.
            assert found == (MANIFEST, PIECES)


def test_a_newer_format_is_named_as_such():
    with pytest.raises(BackupError, match=r"newer Backtrail \(9\.0\)"):
        contents(b"".join(archive.write(msgspec.structs.replace(MANIFEST, format=2, version="9.0"), [])))


@given(st.lists(st.binary(max_size=20)))
def test_pieces_end_with_a_row_wherever_chunks_do(chunks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(archive, "PIECE_BYTES", 8)
        pieces = [piece.lines for piece in archive.cut("clickhouse", "records", [*chunks, b"\n"])]
    assert b"".join(pieces) == b"".join(chunks) + b"\n"
    assert all(lines.endswith(b"\n") for lines in pieces)


def test_a_backup_that_breaks_off_leaves_no_file(tmp_path):
    with pytest.raises(BackupError, match="damaged"):
        save_checked(iter([WHOLE[:2000]]), tmp_path / "backup.tar", lambda share: None)
    assert list(tmp_path.iterdir()) == []


def test_a_backup_removes_the_drafts_of_killed_ones_and_no_other_file(tmp_path):
    stalling = (
        "import sys, pathlib; from attribution.maintenance.backups.writing import save_checked; "
        "save_checked((input('Saving') for _ in '1'), pathlib.Path(sys.argv[1]), print)"
    )
    (folder := tmp_path / "backups").mkdir()
    (folder / "backtrail-20270102-031500.tar.k3_x9a1b.partial").touch()
    (folder / "film.mp4.k3_x9a1b.partial").touch()
    killed, running = (
        Program([sys.executable, "-c", stalling, folder / name], tmp_path / name, "Saving", stdin=subprocess.PIPE)
        for name in ("killed.tar", "running.tar")
    )
    with killed, running, killed.process.stdin, running.process.stdin:
        killed.kill()
        save_checked(iter([WHOLE]), folder / "next.tar", lambda share: None)
        assert sorted(file.name.split(".")[0] for file in folder.iterdir()) == ["film", "next", "running"]
