"""A second worker that does its work in the middle of a digest."""

from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from attribution.runs import digest


def as_another_worker(work):
    def with_own_connection():
        try:
            return work()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(with_own_connection).result()


def before_writing(monkeypatch, work):
    """Has it done once, between the first batch's analysis and its writes."""
    analyse, pending = digest.analyse_batch, [work]

    def interrupted(*arguments):
        results = analyse(*arguments)
        if pending:
            as_another_worker(pending.pop())
        return results

    monkeypatch.setattr(digest, "analyse_batch", interrupted)
