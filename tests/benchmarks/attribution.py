"""Fits the ranker's weights on half of some labelled runs, and measures attribution on the other half.

A line of a log is a chat (see `investigator`) or a transcript: `question`, `history` as a list of `speaker` and
`content`, and the position `mistake_step`. Lines alternate between the halves, and the trials of one task, whose `case`
ends in the task's number and then the trial's, stay together. Never change a detector for what the checking half shows.

The checking halves behind the published figures are frozen: `FROZEN` holds a hash of each, with its floors. Logs that
give another half are measured, but held to no floor.
"""

import argparse
import hashlib
import json
import re
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from attribution.analysis import ranking
from attribution.analysis.calls import answering_step, is_action
from attribution.analysis.chain.build import findings_in_play
from attribution.analysis.findings import Analysis
from attribution.analysis.model import Role
from ingest.records import OUTCOME_EVENT, Event, Records
from tests.benchmarks.investigator import Conversation, last_analysis, share
from tests.support.spans import agent, records, tool, workflow

# What each weight was taken to be before any fit, and how far from that it is expected to lie.
PRIOR = {
    "an_action": 1.5, "refused": 0.0, "tried_again": -1.0, "after_refusal": 0.5, "last_action": 1.0,
    "blocked_another": 1.0, "objected_to": 1.8, "without_assent": 0.2, "among_actions": -0.5, "handed_over": -1.0,
    "after_actions": -2.5, "in_transcript": -0.5, "new_work": 1.1, "share_of_result": 1.1, "after_others": -0.25,
    "only_directs": -1.1, "admitted_guess": 1.1, "reported_obstacle": 0.4, "failed_code": 0.4,
}  # fmt: skip
SPREAD = 0.6
BANDS = (0, 0.15, 0.3, 0.5, 1.01)


class Floors(NamedTuple):
    first: int
    among_three: int
    most_accused: int = 0


# The published figures. Raise a floor when a figure rises, and never lower one.
FROZEN = {
    "29b2e66ef7894add": Floors(first=15, among_three=21),  # Support conversations from tau-bench.
    "eaf39ccfaf41b395": Floors(first=18, among_three=33),  # Who&When.
}


@dataclass
class Case:
    fingerprint: str  # Of what was said, and of its labels.
    is_chat: bool
    ok: bool
    unasked: Analysis
    complained: Analysis
    faulty: set  # Span ids.

    def hits(self):
        return [suspect.span.span_id in self.faulty for suspect in self.complained.chain.suspects]

    def verdicts(self):
        analysis = self.unasked
        while analysis:
            yield analysis.chain.verdict
            analysis = analysis.previous

    def trivial_rule_hits(self):
        """The last call that changed something, else the answer. In a transcript, the first worker to speak."""
        turns = [turn for run in self.complained.run.conversation for turn in run.turns]
        if not self.is_chat:
            return next(turn for turn in turns if turn.role is Role.WORKER).span.span_id in self.faulty
        changes = [step for turn in turns for step in turn.steps if is_action(step) and step.error is None]
        return (changes or list(filter(None, map(answering_step, turns))))[-1].span.span_id in self.faulty


def read_case(line):
    if "messages" in line:
        chat = Conversation(line["messages"], line["ok"], line.get("fault_steps") or [])
        run = chat.records()
    else:
        root = workflow("task", task=line["question"], ms=1000 * len(line["history"]) + 2000)
        said = [spoken(root, at, message) for at, message in enumerate(line["history"], 1)]
        run = records(root, *said)
    unasked = last_analysis(run)
    complaint = Event(unasked.run.run_id, "", "complaint", OUTCOME_EVENT, 0, {"verdict": "bad"})
    complained = last_analysis(Records(run.spans, [*run.events, complaint]))
    faulty = chat.faulty_spans(unasked.run) if "messages" in line else {said[line["mistake_step"]].span_id}
    read = [line.get(key) for key in ("messages", "ok", "fault_steps", "question", "history", "mistake_step")]
    fingerprint = hashlib.sha256(json.dumps(read, sort_keys=True).encode()).hexdigest()
    return Case(fingerprint, "messages" in line, line.get("ok", False), unasked, complained, faulty)


def spoken(root, at, message):
    speaker = message["speaker"].partition(" (")[0]
    if "terminal" in speaker.lower():
        return tool("terminal", root, result=message["content"], at=1000 * at)
    role = {"agent.role": "human"} if speaker == "human" else {}
    return agent(speaker, root, output=message["content"], at=1000 * at, attributes=role)


def read_half(paths, half):
    for path in paths:
        tasks = {}
        for line in map(json.loads, filter(None, path.read_text().split("\n"))):
            if tasks.setdefault(re.sub(r"(?<=\d)-\d+$", "", line["case"]), len(tasks)) % 2 == half:
                yield read_case(line)


def fit(cases):
    """Logistic regression by Newton's method, over every step that a complaint brings into view."""
    steps = []
    for case in cases:
        analysis = case.complained
        findings = findings_in_play(analysis.run, analysis.findings, analysis.outcome, analysis.previous)
        steps += [
            (ranking.features_of(found), (found[0].step or found[0].turn).span.span_id in case.faulty)
            for found in ranking.by_step(findings)
        ]
    given = np.array([sum(ranking.JUDGED.get(name, 0) * value for name, value in step.items()) for step, _ in steps])
    features = np.array([[step.get(name, 0) for name in PRIOR] for step, _ in steps])
    faulty, prior = np.array([label for _, label in steps]), np.array(list(PRIOR.values()))
    weights = prior.copy()
    for _ in range(30):
        chance = 1 / (1 + np.exp(-given - features @ weights))
        slope = features.T @ (chance - faulty) + (weights - prior) / SPREAD**2
        curvature = features.T * (chance * (1 - chance)) @ features + np.eye(len(prior)) / SPREAD**2
        weights -= np.linalg.solve(curvature, slope)
    return {name: round(float(weight), 2) for name, weight in zip(PRIOR, weights, strict=True)}


def report(cases):
    good, labelled = [case for case in cases if case.ok], [case for case in cases if case.faulty and not case.ok]
    share("Faulty step first", [case.hits()[:1] == [True] for case in labelled])
    share("Faulty step among three", [any(case.hits()) for case in labelled])
    share("Trivial rule", [case.trivial_rule_hits() for case in labelled])
    accused = ["attributed" in (*case.verdicts(), case.complained.chain.verdict) for case in good]
    if good:
        share("Good ones attributed, with or without a complaint", accused)
        share("Good ones doubted unasked", [set(case.verdicts()) != {"clean"} for case in good])
        share("Failed ones doubted unasked", [set(case.verdicts()) != {"clean"} for case in cases if not case.ok])
    said = [
        (suspect.confidence, hit)
        for case in cases
        if not case.ok
        for suspect, hit in zip(case.complained.chain.suspects, case.hits(), strict=True)
    ]
    for low, high in pairwise(BANDS):
        if band := [(confidence, hit) for confidence, hit in said if low <= confidence < high]:
            share(f"Right at a mean confidence of {np.mean([said for said, _ in band]):.0%}", [hit for _, hit in band])
    first, among_three = (sum(any(case.hits()[:rank]) for case in labelled) for rank in (1, 3))
    return Floors(first, among_three, sum(accused))


def meets_floors(cases, found):
    digest = hashlib.sha256("".join(sorted(case.fingerprint for case in cases)).encode()).hexdigest()[:16]
    if not (floors := FROZEN.get(digest)):
        print(f"These are not a frozen set ({digest}), so no floor applies.")
        return True
    met = found.first >= floors.first and found.among_three >= floors.among_three
    met = met and found.most_accused <= floors.most_accused
    print(f"A frozen set, which {'meets' if met else 'MISSES'} its {floors}.")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["fit", "check"])
    parser.add_argument("logs", type=Path, nargs="+")
    options = parser.parse_args()
    cases = list(read_half(options.logs, options.action == "check"))
    if options.action == "fit":
        print("FITTED =", json.dumps(fit([case for case in cases if not case.ok]), indent=4))
    met = []
    for title, is_chat in (("Chats", True), ("Transcripts", False)):
        if alike := [case for case in cases if case.is_chat is is_chat]:
            print(f"\n{title}")
            found = report(alike)
            met.append(options.action == "fit" or meets_floors(alike, found))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
