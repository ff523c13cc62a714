import time
from functools import partial
from itertools import chain, repeat
from unittest import mock

import pytest

from attribution import trace_store
from attribution.sources import folder, intake, masking
from attribution.sources.models import Rejection, WatchedFile
from ingest.files import reader
from ingest.store.errors import StorageUnavailable
from tests.support.otlp import as_json, as_protobuf, report, sent_span, stored_names, traces_document


@pytest.fixture
def default(make_project):
    return make_project("default")


@pytest.fixture
def inbox(settings, tmp_path, default):
    settings.DATA_DIR = tmp_path
    folder.inbox().mkdir()
    return folder.inbox()


@pytest.fixture
def scan(inbox, monkeypatch):
    """Returns the names of the spans that one scan delivered."""
    delivered, accept = [], intake.accept

    def note(sender, decoded):
        accept(sender, decoded)
        delivered.extend(span.name for span in decoded.records.spans)

    def run(quiet=False):
        delivered.clear()
        folder.scan(time.time() + 60 * quiet)
        return sorted(delivered)

    monkeypatch.setattr(intake, "accept", note)
    return run


def line(name):
    return as_json(traces_document(sent_span(name=name))) + b"\n"


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_growing_file_is_read_once_and_a_half_written_line_waits(inbox, scan, default):
    second = line("b")
    append(inbox / "t.json", line("a") + second[:40])
    assert (scan(), scan()) == (["a"], [])
    append(inbox / "t.json", second[40:])
    assert (scan(), stored_names(default)) == (["b"], ["a", "b"])
    assert not Rejection.objects.exists()


def test_a_writer_that_stalls_in_a_line_is_reported_and_loses_nothing(inbox, scan):
    data = line("a")
    append(inbox / "t.json", data[:40])
    assert scan(quiet=True) == []
    assert "Invalid JSON" in WatchedFile.objects.get().problem
    append(inbox / "t.json", data[40:])
    assert scan() == ["a"]
    assert WatchedFile.objects.get().problem == ""


def test_a_rotated_file_is_finished_under_its_new_name(inbox, scan):
    append(inbox / "t.json", line("a"))
    scan()
    append(inbox / "t.json", line("b"))
    (inbox / "t.json").rename(inbox / "t-1.json")
    append(inbox / "t.json", line("c"))
    assert scan() == ["b", "c"]
    (inbox / "t-1.json").unlink()
    scan()
    assert [watched.name for watched in WatchedFile.objects.all()] == ["t.json"]


@pytest.mark.parametrize("names", ["x", "xy", "xyz"])
def test_a_truncated_file_is_read_from_its_start_whatever_size_it_regrew_to(inbox, scan, names):
    append(inbox / "t.json", line("a") + line("b"))
    scan()
    (inbox / "t.json").write_bytes(b"".join(map(line, names)))
    assert scan() == list(names)


def test_a_single_body_is_read_once_it_has_stopped_changing(inbox, scan):
    append(inbox / "1.pb", as_protobuf(traces_document(sent_span(name="a"))))
    assert (scan(), scan(quiet=True), scan(quiet=True)) == ([], ["a"], [])


def test_the_checkpoint_does_not_pass_what_storage_refused(inbox, scan, monkeypatch):
    def fail(*_, **__):
        raise StorageUnavailable("disk full")

    append(inbox / "t.json", line("a"))
    scan()
    append(inbox / "t.json", line("b"))
    with monkeypatch.context() as broken:
        broken.setattr(trace_store.writer(), "write", fail)
        with pytest.raises(StorageUnavailable):
            scan()
    assert scan() == ["b"]


def test_a_large_file_takes_turns_with_the_others(inbox, scan, monkeypatch):
    monkeypatch.setattr(folder, "TURN_SECONDS", 0)
    monkeypatch.setattr(reader, "BATCH_ITEMS", 1)
    append(inbox / "1.json", line("a") + line("b") + b"\n" * 300_000)
    append(inbox / "2.json", line("c"))
    assert (scan(), scan()) == (["a", "c"], ["b"])


def test_what_cannot_be_read_is_set_aside_once_with_its_reason(inbox, scan, default):
    append(inbox / "t.json", line("a") + b"{oops}\n" + line("b"))
    append(inbox / "notes.txt", b"Dear diary\n")
    assert (scan(quiet=True), scan(quiet=True)) == (["a", "b"], [])
    assert (folder.set_aside_folder(default) / "t.json").read_bytes() == b"{oops}\n"
    reasons = {(each.place, each.reason[:12], each.times) for each in Rejection.objects.all()}
    assert reasons == {("t.json:2", "Invalid JSON", 1), ("notes.txt", "The file loo", 1)}


def test_a_folder_belongs_to_the_project_of_its_name_and_to_no_other(inbox, scan, default, project, make_project):
    for slug in (project.slug, "later"):
        (inbox / slug).mkdir()
        append(inbox / slug / "t.json", line(slug))
    scan()
    assert (stored_names(project), stored_names(default)) == ([project.slug], [])
    assert "No project has the slug 'later'" in Rejection.objects.get().reason
    later = make_project("later")
    scan()
    assert stored_names(later) == ["later"]


def chat_line(role, text):
    return as_json({"conversation_id": "c-1", "role": role, "content": text}) + b"\n"


def test_a_chat_log_that_is_read_again_counts_and_sets_aside_nothing_twice(inbox, scan, default):
    append(inbox / "chat.jsonl", chat_line("user", "Hello") + b"{oops}\n" + chat_line("assistant", "Hi"))
    scan(quiet=True)
    append(inbox / "chat.jsonl", chat_line("user", "Bye") + chat_line("assistant", "Bye"))
    delivered = scan(quiet=True)
    assert WatchedFile.objects.get().records == len(delivered) > 0
    assert (folder.set_aside_folder(default) / "chat.jsonl").read_bytes() == b"{oops}\n"


def test_a_bad_line_of_a_chat_log_is_set_aside(inbox, scan, default):
    append(inbox / "chat.jsonl", chat_line("user", "Hello") + b"{oops}\n" + chat_line("assistant", "Hi") + b'{"ro')
    scan(quiet=True)
    assert (folder.set_aside_folder(default) / "chat.jsonl").read_bytes() == b"{oops}\n"


def test_half_a_row_waits_however_long_the_files_before_it_took(inbox, default):
    header, row = ",".join(report()), ",".join(report().values())
    append(inbox / "v.csv", f"{header},message\n{row},half of a mess".encode())
    with mock.patch.object(folder, "time", monotonic=partial(next, chain([0], repeat(10)))):
        folder.scan(time.time() - 10)
    assert stored_names(default) == []


def test_the_records_of_a_deleted_trace_do_not_count_as_stored(inbox, scan, default):
    gone = sent_span()
    masking.erased(default.id).add([gone["traceId"]])
    append(inbox / "t.json", as_json(traces_document(gone)) + b"\n" + line("a"))
    assert (scan(), WatchedFile.objects.get().records) == (["a"], 1)


@pytest.mark.parametrize(("name", "told"), [("", ["default", "shop"]), ("shop", ["shop"])])
def test_a_folder_that_cannot_be_read_is_reported_to_those_who_use_it(inbox, scan, project, member, name, told):
    (inbox / "shop").mkdir()
    append(inbox / "shop" / "t.json", line("a"))
    # Permissions do not bind root, whom tests may run as.
    with mock.patch("os.access", lambda path, _: str(path) != str(inbox / name)):
        assert scan() + scan() == []
    assert sorted((one.project.slug, one.times) for one in Rejection.objects.all()) == [(slug, 1) for slug in told]
    assert "The folder cannot be read" in member().get("/p/shop/sources").text
    assert (scan(), [watched.name for watched in WatchedFile.objects.all()]) == (["a"], ["shop/t.json"])
