import pytest

from tests.support.faults import arrive, healthy, report, tick, turn
from tests.support.storing import store


@pytest.fixture
def complain(project, api, deliver, later):
    def thumbs_down(*spans):
        for span in spans:
            api.post("/api/v1/outcomes", {"trace_id": span.trace_id, "verdict": "bad"}, "application/json")
        store(project)
        later(seconds=60)
        tick()
        deliver()

    return thumbs_down


@pytest.mark.parametrize("key", ["user.id", "gen_ai.conversation.id"])
def test_a_root_pages_for_the_second_user_s_thumbs_down_and_not_the_first_s(
    project, add_channel, receiver, complain, key
):
    add_channel(receiver.url)
    *own, other = (turn(attributes={key: name}) for name in ("ada", "ada", "ada", "bo"))
    [incident] = arrive(project, *healthy(200), *own, other, *map(report, [*own, other]))
    complain(*own)
    incident.refresh_from_db()
    assert (receiver.requests, incident.paging_reason[:13]) == ([], "Only one user")
    complain(other)
    assert len(receiver.requests) == 1


def test_one_user_who_faults_every_reply_is_no_burst(project, add_channel, receiver, complain):
    add_channel(receiver.url)
    *own, other = (turn(attributes={"user.id": name}) for name in ["ada"] * 20 + ["bo"])
    store(project, *own, other)
    complain(*own)
    assert (project.incidents.count(), receiver.requests) == (1, [])
    complain(other)
    assert len(receiver.requests) == 1
