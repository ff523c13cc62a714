from django.utils import timezone

from attribution.contracts.registry import register
from attribution.maintenance import store as stored
from attribution.runs.derived import derived_tables
from attribution.runs.digest import digest_waiting
from attribution.runs.models import ModelPrice
from attribution.trace_store import PROJECT
from tests.support.contracts import contracts_from
from tests.support.faults import announcements, arrive, broken, tick, turn
from tests.support.refunds import refund
from tests.support.spans import agent, link
from tests.support.storing import store, table


def rebuild(admin, maintain):
    admin.post("/p/shop/settings/data/rebuild")
    maintain()
    assert "Digested 0 of" in admin.get("/p/shop/settings/data/rebuild").text
    digest_waiting()
    maintain()
    assert "Last finished" in admin.get("/p/shop/settings/data").text


def derived(project):
    return {name: table(project, name, "* EXCEPT digested_ns", "run_id, key") for name in derived_tables()}


def test_the_records_alone_give_everything_back(project, member, maintain):
    first = turn("planner", attributes={"session.id": "talk"})
    second = agent("scorer", zero_ns=first.start_ns + 10**6, links=[link(first)])
    store(project, first, second, *refund(842.5, age_seconds=40 * 86400).spans, *broken(2))
    # A rebuilt index leaves the times of arrival unknown. They only speed up reads of the newest records.
    listed = "* EXCEPT (first_received_ns, last_received_ns)"
    before, index = derived(project), table(project, "trace_index", listed, "ALL")
    for name in ("trace_index", *derived_tables()):
        stored.erase(name, PROJECT, {"project": project.id})
    rebuild(member(), maintain)
    assert derived(project) == before
    assert table(project, "trace_index", listed, "ALL") == index


def test_a_saved_or_removed_price_reaches_stored_runs_by_itself(project, member, maintain):
    def costs():
        maintain()
        digest_waiting()
        return [row["cost"] for row in table(project, "runs")]

    admin = member()
    store(project, *refund().spans)
    (published,) = costs()
    admin.post("/p/shop/settings/prices", {"model": "gpt-4o", "input_price": 1, "output_price": 1})
    assert costs() == [500 / 10**6] != [published]
    admin.post("/p/shop/settings/prices", {"remove": "gpt-4o"})
    assert costs() == [published]


def test_new_prices_apply_but_history_and_alerts_stay(project, member, maintain):
    (incident,) = arrive(project, *refund().spans, *broken(20))
    strict = {"id": "later", "version": 1, "worker": "pricing", "obligation": {"schema": {"required": ["absent"]}}}
    register(project, contracts_from(strict), backfill=False)
    violations = derived(project)["violations"]
    ModelPrice.objects.create(project=project, model="gpt-4o", input_price=1, output_price=1)
    rebuild(member(), maintain)
    project.incidents.update(review_at=timezone.now())
    tick()
    assert [row["cost"] for row in table(project, "runs") if row["cost"]] == [500 / 10**6]
    assert derived(project)["violations"] == violations
    assert [(found.run_count, announcements(found)) for found in project.incidents.all()] == [(20, ["paged"])]
    assert incident.entries.count() == 2


def test_rows_that_no_record_gives_are_retired(project, member, maintain):
    store(project, gone := turn(), kept := turn())
    stored.erase("records", "trace_id = {id:String}", {"id": gone.trace_id})
    rebuild(member(), maintain)
    assert [row["run_id"] for row in table(project, "turns")] == [kept.trace_id]
