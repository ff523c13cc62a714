import time
from datetime import timedelta
from random import Random

from django.utils import timezone

from attribution.incidents import actions
from attribution.incidents.queries.incident_rows import IncidentRows
from attribution.incidents.queries.runs import affected_runs
from attribution.incidents.suspect_changes import find_suspect_changes
from tests.support.faults import announcements, arrive, outcome, report, tick, turn
from tests.support.retrievals import run, runs, send
from tests.support.spans import agent, tool

CATCH_ALL = "Bad results in helper with no proven root"
STALE = "Bad results when helper retrieves “Old guide”"
LOCKED = "Bad results when open_file fails with “… is locked by another process”"


def sizes(incidents):
    return {title: incident.run_count for title, incident in incidents.items()}


def test_bad_results_are_split_by_what_they_share_in_any_order_of_arrival(project):
    batch = runs(8, "bad", document="Old guide") + runs(7, "bad", locked=True) + runs(2, "bad") + runs(50)
    Random(3).shuffle(batch)
    for start in range(0, len(batch), 25):
        incidents = send(project, batch[start : start + 25])
    assert sizes(incidents) == {STALE: 8, LOCKED: 7, CATCH_ALL: 2}
    pattern = incidents[STALE].pattern
    assert (pattern.bad, pattern.all_bad, pattern.good, pattern.all_good) == (8, 17, 0, 50)
    assert (incidents[STALE].severity, incidents[CATCH_ALL].severity) == ("medium", "low")
    listed = [one.run_id for incident in incidents.values() for one in affected_runs(IncidentRows.of(incident), 50)]
    assert len(listed) == len(set(listed)) == 17


def test_a_pattern_gives_way_to_later_runs_unless_a_responder_has_taken_it(project):
    incidents = send(project, runs(7, "bad", document="Old guide") + runs(7, "bad", locked=True) + runs(30))
    assert sizes(incidents) == {STALE: 7, LOCKED: 7}
    actions.acknowledge(incidents[LOCKED], "ana", timezone.now())
    # It is the next bad run that has the patterns worked out again.
    incidents = send(project, runs(30, document="Old guide", locked=True) + runs(1, "bad"))
    assert sizes(incidents) == {LOCKED: 7, CATCH_ALL: 8}


def test_merged_patterns_count_together_and_outlive_their_catch_all(project):
    bad = runs(7, "bad", document="Old guide") + runs(7, "bad", locked=True) + runs(1, "bad")
    incidents = send(project, bad + runs(40))
    actions.resolve(incidents[CATCH_ALL], "ana", timezone.now())
    assert sizes(send(project, runs(1))) == {STALE: 7, LOCKED: 7}
    actions.merge(incidents[LOCKED], "ana", timezone.now(), incidents[STALE])
    assert sizes(send(project, runs(1, "bad", locked=True))) == {STALE: 15}


def test_one_users_complaints_make_no_pattern_and_no_page(project):
    incidents = send(project, runs(12, "bad", document="Old guide", user="u1", age=20) + runs(30))
    assert sizes(incidents) == {CATCH_ALL: 12}
    assert announcements(incidents[CATCH_ALL]) == []


def test_a_payment_sent_twice_is_severe_with_no_complaint(project):
    def delivery(at):
        known = {"messaging.message.id": "m-1"}
        turn = agent("payer", root, task="Pay the invoice", output="Paid.", at=at, ms=50, attributes=known)
        return turn, tool("send_payment", turn, arguments={"invoice": "A"}, result="sent", ms=5)

    root = agent("planner", task="Pay", output="Paid.", zero_ns=time.time_ns() - 60 * 10**9, ms=1000)
    [incident] = arrive(project, root, *delivery(10), *delivery(200))
    assert (incident.kind, incident.severity) == ("duplicate_delivery", "high")


def test_complaints_that_fit_no_pattern_still_get_their_suspect_change(project, member):
    before = [run("good", age=age) for age in range(9000, 5000, -100)]
    after = [run("good" if age % 300 else "bad", age=age, model="m2") for age in range(4800, 0, -100)]
    incident = send(project, before + after)[CATCH_ALL]
    find_suspect_changes()
    page = member().get(incident.get_absolute_url())
    assert (page.context["change"].worker, page.context["change"].new) == ("helper", "m2")
    assert "Suspect change" in page.text
    assert ">Lead: helper" in page.text


def test_a_fault_that_came_back_is_put_down_to_the_change_that_brought_it_back(project):
    def release(model, ages, share):
        spans = [turn(age=age, model=model) for age in ages]
        return [*spans, *(report(span) for span in spans[::share] if share > 1)]

    arrive(project, *release("m1", range(9000, 7000, -20), 1), *release("m2", range(7000, 4000, -20), 3))
    actions.resolve(project.incidents.get(), "ana", timezone.now() - timedelta(seconds=4000))
    arrive(project, *release("m3", range(3900, 900, -20), 1), *release("m4", range(900, 0, -20), 6))
    tick(700)
    find_suspect_changes()
    change = project.incidents.get().explanation.change
    assert (change.old, change.new) == ("m3", "m4")


def test_what_ends_every_conversation_does_not_set_the_complaints_apart(project, member):
    def conversation(number):
        stages = enumerate(("hello", "question", "answer", "goodbye"))
        about = {"gen_ai.conversation.id": f"c{number}"}
        spans = [turn(age=900 - 10 * number - at, attributes=about | {"stage": stage}) for at, stage in stages]
        return [*spans, outcome(spans[-1])] if number % 2 else spans

    [incident] = arrive(project, *(item for number in range(24) for item in conversation(number)))
    page = member().get(f"{incident.get_absolute_url()}/contrast").context
    assert (page["bad"], page["good"], page["differences"]) == (12, 12, [])


def test_a_conversation_ends_in_its_own_environment(project, member):
    def conversation(number, environment, age):
        about = {"gen_ai.conversation.id": f"c{number}"}
        return [
            turn(age=age - 10 * number - at, environment=environment, attributes=about | {"stage": stage})
            for at, stage in enumerate(("hello", "question", "answer", "goodbye"))
        ]

    real = [conversation(number, "production", 900) for number in range(24)]
    replayed = [conversation(number, "staging", 400) for number in range(24)]
    complaints = [outcome(spans[-1]) for spans in real[::2]]
    [incident] = arrive(project, *(span for spans in real + replayed for span in spans), *complaints)
    page = member().get(f"{incident.get_absolute_url()}/contrast").context
    assert (page["bad"], page["good"], page["differences"]) == (12, 12, [])
