import json
from itertools import combinations

import pytest

from attribution.analysis.comparison import pieces
from attribution.analysis.lineage.fingerprints import FINGERPRINTED
from attribution.analysis.pipeline import analyse
from attribution.analysis.rules import Rules
from attribution.contracts.registry import register
from attribution.lineage.fingerprint_texts import learn_what_varies
from attribution.runs.digest import digest_waiting
from attribution.runs.rules import project_rules
from tests.support.contracts import contracts_from
from tests.support.histories import start_times
from tests.support.spans import agent, llm, records
from tests.support.storing import store

POLICY = "You help the members of a library. Fines are waived within 30 days."
PEOPLE = ("Ada Quill", "Bo", "Chen Wei-Lin")
DAYS = ("Monday, 3 May 2027 at 09:15", "2027-06-21T10:00:00Z", "Friday, June 4")
PAGES = ("Opening hours\nWe open at nine.", "## Lockers\nThey cost 2 coins.\n\nNote: ask first", "Nothing was found.")
SHAPES = {
    "sentences": "{policy} Today is {day}. You are talking to {name}, card M-{number}.",
    "labels": "{policy}\nDate: {day}\nCustomer name: {name}\nBalance: {number}.50",
    "tag": "<documents>\n{page}\n</documents>\n{policy}",
    "label before text": "{policy}\n\nContext: {page}",
    "heading": "## Retrieved documents\n{page}\n\n## Instructions\n{policy}",
    "rulers": "Context information is below.\n-----\n{page}\n-----\n{policy}",
}


def spans(instructions, tools=(), output="ok", **options):
    turn = agent("desk", output=output, **options)
    given = {"gen_ai.system_instructions": instructions, "gen_ai.tool.definitions": json.dumps(list(tools))}
    return [turn, llm(turn, prompt="Hello", output=output, attributes=given)]


def fingerprints(*given):
    versions = analyse(records(*spans(*given)), Rules()).run.turns[0].versions
    return tuple(getattr(versions, dimension) for dimension in FINGERPRINTED)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_what_varies_by_request_is_no_new_version_and_an_edit_is(shape):
    def seen(policy):
        parts = zip(PEOPLE, DAYS, PAGES, (1042, 77, 5), strict=True)
        return {fingerprints(shape.format(policy=policy, name=a, day=b, page=c, number=d))[0] for a, b, c, d in parts}

    before, after = seen(POLICY), seen(POLICY.replace("30", "14"))
    assert (len(before), len(after), len(before | after)) == (1, 1, 2)


def test_tools_count_in_any_order_and_with_their_descriptions():
    renew, close = {"name": "renew", "description": "Adds 3 weeks."}, {"name": "close"}
    assert fingerprints(POLICY, [renew, close]) == fingerprints(POLICY, [close, renew])
    assert (
        fingerprints(POLICY, [renew, close])[1] != fingerprints(POLICY, [renew | {"description": "Adds 2."}, close])[1]
    )
    assert fingerprints(None) == ("", "")


def versions_of(api):
    lanes = api.get("/api/v1/lineage?worker=desk").json()["results"]
    return [lane["version"] for lane in lanes if lane["dimension"] == "instructions_version"]


def test_text_that_no_rule_knows_to_vary_is_learned(project, api):
    moods = ["calm", "brisk", "tired", "glad", "cross", "shy", "bold", "keen", "sour", "warm", "cold", "wary"]
    policies = [POLICY] * 6 + [POLICY.replace("30", "14")] * 6
    for mood, policy, start in zip(moods, policies, start_times(12, 1), strict=True):
        store(project, *spans(f"Be kind. The member seems {mood}. {policy}", zero_ns=start))
    assert len(versions_of(api)) == 12
    learn_what_varies()
    digest_waiting()
    assert len(versions_of(api)) == 2


def test_tools_that_are_chosen_for_each_request_stop_being_a_version_and_no_run_is_digested_again(project, api):
    tools = [{"name": name} for name in ("renew", "close", "find", "hold", "pay")]
    chosen = [*combinations(tools, 2), *combinations(tools, 3)]
    for offered, start in zip(chosen, start_times(20, 1), strict=True):
        store(project, *spans(POLICY, offered, zero_ns=start))
    learn_what_varies()
    assert api.get("/api/v1/status").json()["pending"] == 0
    versions = analyse(records(*spans(POLICY, tools)), project_rules(project.id)).run.turns[0].versions
    assert (versions.instructions_version, versions.tools_version) == (fingerprints(POLICY)[0], "")


def test_an_edit_is_the_suspect_change_and_its_page_shows_it(project, api, member):
    contract = {"id": "desk", "version": 1, "worker": "desk", "obligation": {"schema": {"required": ["fine"]}}}
    register(project, contracts_from(contract), backfill=True)
    starts = start_times(90, 6)
    edited = POLICY.replace("30 days", "<b>14</b> days")
    runs = [spans(POLICY, output={"fine": 1}, zero_ns=at) for at in starts[:60]]
    store(
        project, *(span for run in runs + [spans(edited, output={}, zero_ns=at) for at in starts[60:]] for span in run)
    )
    change = api.get(f"/api/v1/runs/{api.get('/api/v1/runs').json()['results'][0]['run_id']}/change").json()[
        "suspect_change"
    ]
    assert change["dimension"] == "instructions_version"
    client, pair = (
        member(),
        {"worker": "desk", "dimension": "instructions_version", "a": change["from"], "b": change["to"]},
    )
    assert all("lineage/edits?" in client.get(f"/p/shop/lineage/{page}", pair).text for page in ("worker", "compare"))
    edit = client.get("/p/shop/lineage/edits", pair).text
    assert "<del>− Fines are waived within <mark>30" in edit
    assert "<b>" not in edit
    assert "No stored turn" in client.get("/p/shop/lineage/edits", pair | {"a": "gone"}).text


def test_tools_defined_on_the_agent_are_a_version_even_in_a_turn_that_calls_none():
    def version(description):
        defined = json.dumps([{"type": "function", "name": "renew", "description": description}])
        turn = agent("desk", output="ok", attributes={"gen_ai.tool.definitions": defined})
        return analyse(records(turn, llm(turn, output="ok")), Rules()).run.turns[0].versions.tools_version

    assert len({"", version("Renews a loan."), version("Renews any loan."), version("Renews a loan.")}) == 3


def test_a_rewritten_phrase_is_marked_as_one():
    found = pieces("Always ask for proof first.", "Always lend without delay first.")
    assert [piece.text for piece in found if piece.changed] == ["ask for proof"]
