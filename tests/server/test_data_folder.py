import errno
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from types import SimpleNamespace

import click
import pytest
from django.core.exceptions import ImproperlyConfigured

from attribution import environment
from attribution.commands.startup import claim_data_folder
from tests.support.otlp import report, sent_span, traces_document
from tests.support.processes import wait_for
from tests.support.server import Server


@pytest.fixture
def folder(settings, tmp_path):
    settings.DATA_DIR, settings.CLICKHOUSE_URL = tmp_path, ""
    return tmp_path


def test_a_full_disk_is_named(folder, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    with pytest.raises(click.ClickException, match=f"disk that holds {folder} is full"), claim_data_folder():
        pass


def test_a_part_that_belongs_to_another_user_is_named(folder, monkeypatch):
    (folder / "clickhouse").mkdir()
    monkeypatch.setattr(os, "access", lambda path, _: path == folder)
    with pytest.raises(click.ClickException, match="clickhouse cannot be written"), claim_data_folder():
        pass


def test_a_lock_that_cannot_be_opened_is_named(folder):
    (folder / "in-use").mkdir()
    with pytest.raises(click.ClickException, match="in-use cannot be written"), claim_data_folder():
        pass


def test_a_new_folder_that_is_read_only_is_named(folder, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(tempfile, "NamedTemporaryFile", refuse)
    with pytest.raises(ImproperlyConfigured, match="Read-only file system"):
        environment.stored_secret(folder / "secret-key")


def test_ingest_goes_on_under_a_write_lock_and_is_counted_afterwards(tmp_path):
    embedded = Server(tmp_path, BACKTRAIL_DATABASE_URL="")
    with embedded as server, closing(sqlite3.connect(server.data_dir / "backtrail.sqlite3", 60)) as database:
        database.execute("BEGIN IMMEDIATE")
        for _ in range(3):
            assert server.api.post("/v1/traces", json=traces_document(sent_span()), timeout=20).is_success
        assert server.api.post("/api/v1/violations", json=report(), timeout=20).is_success
        assert server.api.post("/v1/traces", json=[], timeout=20).status_code == 400
        database.rollback()
        assert wait_for(lambda: database.execute("SELECT sum(spans) FROM sources_arrivals").fetchall() == [(3,)])
