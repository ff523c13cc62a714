import secrets
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from attribution.maintenance import rebuilds, retention, usage
from attribution.maintenance.models import Retention, cutoff
from attribution.runs.judgements import record_outcome
from ingest.store.errors import QueryTooLarge
from ingest.store.rows import FIRST_MINUTE
from tests.support.faults import arrive, broken, tick, turn
from tests.support.prompts import calls
from tests.support.spans import agent
from tests.support.storing import store, table

DAY = 24 * 3600


def keep(api, days):
    return api.put("/api/v1/retention", {"days": days}, "application/json")


def test_nothing_goes_until_a_retention_is_confirmed(project, member, api, maintain):
    store(project, turn(age=400 * DAY), turn(age=31 * DAY), turn(age=29 * DAY))
    admin = member()
    assert "<strong>2 of 3 runs</strong>" in admin.post("/p/shop/settings/data/retention", {"days": 30}).text
    assert api.get("/api/v1/retention/preview?days=100").json()["runs"] == 1
    maintain()
    assert (len(table(project, "runs")), api.get("/api/v1/retention").json()) == (3, {"days": None})
    admin.post("/p/shop/settings/data/retention", {"days": 30, "confirmed": ""})
    maintain()
    assert len(table(project, "runs")) == 1
    admin.post("/p/shop/settings/data/retention", {"days": ""})
    assert not Retention.objects.exists()


def test_old_runs_go_whole_and_free_their_space_in_this_project_only(project, make_project, api, maintain, holders):
    marker, other = secrets.token_hex(8), make_project("other")
    old = turn(age=10 * DAY, attributes={"session.id": marker, "filler": secrets.token_hex(200_000)})
    store(other, turn(age=10 * DAY))
    record_outcome(project, old.trace_id, "bad", "a late judge", note=marker)
    store(project, old, young := turn())
    before = usage.measure(project.id).server_bytes
    keep(api, 7)
    maintain()
    assert holders(marker) == set()
    assert holders(old.trace_id) <= {"arrivals"}
    assert usage.measure(project.id).server_bytes < before - 150_000
    assert [row["run_id"] for row in table(project, "runs")] == [young.trace_id]
    assert len(table(other, "runs")) == 1


def test_a_run_with_a_broken_clock_ages_from_its_arrival(project, api, maintain, holders):
    spans = [agent("scorer", zero_ns=zero_ns) for zero_ns in (1, 4 * 10**18)]
    store(project, *spans)
    keep(api, 7)
    maintain()
    assert all({"records", "runs"} <= holders(span.trace_id) for span in spans)
    maintain(minutes_on=9 * 24 * 60)
    assert all(holders(span.trace_id) <= {"arrivals"} for span in spans)


def test_an_incident_keeps_its_count_and_evidence(project, api, member, maintain):
    (incident,) = arrive(project, *broken(4, age=10 * DAY))
    keep(api, 7)
    maintain()
    project.incidents.update(review_at=timezone.now(), described_at=None)
    tick()
    incident.refresh_from_db()
    assert table(project, "causes") == []
    assert (incident.run_count, incident.state, incident.kept_runs.count()) == (4, "open", 3)
    assert "7.3 is above 1" in member().get(incident.get_absolute_url()).text


def erase_user(api, maintain, user):
    api.post("/api/v1/deletions", {"subject": "user", "value": user}, "application/json")
    maintain()
    tick(700)


def test_erased_runs_stop_counting_though_they_were_the_oldest(project, api, maintain):
    arrive(project, *broken(2, age=600, attributes={"user.id": "ada"}), turn())
    erase_user(api, maintain, "ada")
    assert list(project.incidents.values_list("resolution", "run_count")) == [("withdrawn", 0)]


@pytest.mark.parametrize("days_since", [7, 30, None])
def test_expired_runs_count_and_erased_ones_do_not_whatever_the_retention_is_now(project, api, maintain, days_since):
    erased = broken(2, age=7 * DAY, attributes={"user.id": "ada"})
    arrive(project, *broken(4, age=10 * DAY), *erased, *broken(1))
    keep(api, 7)
    maintain()
    keep(api, days_since)
    erase_user(api, maintain, "ada")
    assert list(project.incidents.values_list("state", "run_count")) == [("open", 5)]


def test_what_expired_before_an_upgrade_still_counts(project, api, maintain):
    arrive(project, *broken(4, age=10 * DAY), *broken(2, "notifier", age=5 * DAY))
    keep(api, 7)
    maintain()
    keep(api, None)
    project.incidents.update(expired_before=None)
    import_module("attribution.incidents.migrations.0003_earlier_assignees_and_expiries").note_expiries(apps, None)
    tick(700)
    found = {(each.state, each.run_count, each.expired_before) for each in project.incidents.all()}
    assert found == {("open", 4, cutoff(7, timezone.now())), ("open", 2, None)}


def test_an_applied_retention_rests(project, api, maintain):
    keep(api, 7)
    maintain()
    assert not retention.due(timezone.now())


@pytest.mark.parametrize("document", [{"days": 0}, {"days": -1}, {"days": 1.5}, {"days": 10**6}, {}])
def test_a_retention_that_makes_no_sense_is_refused(api, document):
    assert api.put("/api/v1/retention", document, "application/json").status_code == 400


@pytest.mark.parametrize("zero_ns", [None, 1, (FIRST_MINUTE + 600) * 10**9])
def test_expired_prompts_go_and_can_be_sent_again(project, api, maintain, holders, zero_ns):
    marker = secrets.token_hex(8)
    [old] = calls(marker, zero_ns=zero_ns or turn(age=DAY).start_ns)
    store(project, *old)
    assert "passages" in holders(marker)
    keep(api, 7)
    maintain(minutes_on=9 * 24 * 60)
    assert holders(marker) == set()
    store(project, *old)
    assert marker in str(api.get(f"/api/v1/traces/{old[0].trace_id}").json())


def test_a_project_whose_upkeep_fails_holds_up_no_other(make_project, maintain, monkeypatch):
    failing, other = sorted(map(make_project, ("one", "two")), key=lambda project: project.id)
    for project in (failing, other):
        store(project, turn(age=10 * DAY))
        Retention.objects.create(project=project, days=2)
    rebuilds.request_rebuild(failing)
    apply = retention.apply

    def fail(*_):
        raise QueryTooLarge

    monkeypatch.setattr(rebuilds, "advance", fail)
    monkeypatch.setattr(retention, "apply", lambda kept, now: (fail if kept.project == failing else apply)(kept, now))
    with pytest.raises(QueryTooLarge):
        maintain()
    assert table(other, "runs") == []
