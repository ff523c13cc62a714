import pytest
from django.utils import timezone

from attribution.incidents import actions, from_runs, overflow
from tests.support.faults import announcements, arrive, broken, healthy, outcome, tick


@pytest.fixture(autouse=True)
def little_room(monkeypatch):
    monkeypatch.setattr(overflow, "FREE_ROOM", 2)
    monkeypatch.setattr(overflow, "DOUBLES_EVERY", 1)


def flood(workers, runs=1, prefix="agent", **options):
    names = [f"{prefix}-{chr(97 + index // 26)}{chr(97 + index % 26)}" for index in range(workers)]
    return [item for name in names for item in broken(runs, name, **options)]


def summary_of(project):
    return project.incidents.get(source="overflow")


def test_a_flood_opens_few_incidents_and_one_summary_counts_the_rest(project, member, api):
    arrive(project, *flood(40))
    incidents = arrive(project, *flood(20, prefix="helper"))
    summary = summary_of(project)
    assert [found.run_count for found in incidents] == [1, 1, 58]
    assert summary.cause.startswith("58 causes are counted here.")
    assert announcements(summary) == ["paged"]
    admin = member()
    assert "58" in admin.get(summary.get_absolute_url()).text
    assert admin.get(f"{summary.get_absolute_url()}/contrast").status_code == 200
    assert len(api.get(f"/api/v1/incidents/{summary.pk}/runs").json()["results"]) == 58
    assert api.post(f"/api/v1/incidents/{summary.pk}/test-case", content_type="application/json").status_code == 200


def test_a_flood_of_larger_causes_is_capped_too_and_a_real_fault_still_stands_out(project):
    assert [found.run_count for found in arrive(project, *flood(10, runs=3))] == [3, 3, 3, 21]
    arrive(project, *broken(3))
    assert summary_of(project).run_count == 24
    *_, own = arrive(project, *broken(3))
    assert (own.worker, own.run_count, announcements(own)) == ("scorer", 6, ["paged"])
    assert summary_of(project).run_count == 21


def test_bad_results_that_found_no_room_still_page(project):
    arrive(project, *flood(2), *healthy(20))
    items = [*broken(1), *broken(1, "notifier")]
    arrive(project, *items, *map(outcome, items[::2]))
    assert announcements(summary_of(project)) == ["paged"]


def test_resolving_makes_room_and_an_emptied_summary_closes(project, monkeypatch):
    # The waiting cause's run stays new, as if another had come.
    monkeypatch.setattr(from_runs, "OVERLAP_NS", 10**12)
    first, _ = arrive(project, *flood(2))
    arrive(project, *broken(1))
    with pytest.raises(actions.RefusedError):
        actions.merge(first, "ana", timezone.now(), summary_of(project))
    actions.resolve(first, "ana", timezone.now())
    tick()
    assert project.incidents.get(worker="scorer").run_count == 1
    assert (summary_of(project).resolution, summary_of(project).run_count) == ("withdrawn", 0)


def test_environments_have_summaries_of_their_own_up_to_a_limit(project, monkeypatch):
    monkeypatch.setattr(overflow, "MOST_SUMMARIES", 2)
    arrive(project, *flood(5))
    arrive(project, *(item for name in "abcd" for item in broken(1, environment=f"preview-{name}")))
    summaries = project.incidents.filter(source="overflow").values_list("environment", "run_count")
    assert dict(summaries) == {"production": 3, "preview-a": 1, "": 3}
