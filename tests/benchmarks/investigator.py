"""Measures the investigator on labelled chat logs, with answers from any model.

Each line of a log holds `messages` in OpenAI's format, `ok`, and for a failed conversation optionally `fault_steps`,
which are positions in `messages`. `prompts` writes what the product would send, with no label and no complaint.
`replay` reads each NAME.txt's answer from NAME.json, and takes it through the quote check, the records and the chain.
"""

import argparse
import hashlib
import json
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from random import Random

from attribution.analysis.calls import is_action
from attribution.analysis.conversations import analyse_conversations
from attribution.analysis.findings import Basis, Verdict
from attribution.analysis.investigation.case_file import build_case_file
from attribution.analysis.investigation.dialogue import ModelError, investigate
from attribution.analysis.investigation.prompt import opening
from attribution.analysis.model import StepKind
from attribution.analysis.proportions import wilson_interval
from attribution.analysis.ranking import is_likely
from attribution.analysis.rules import Rules
from attribution.analysis.runs.membership import split_runs
from ingest.files import read_records
from ingest.records import OUTCOME_EVENT, Event, Records

CHARS_A_TOKEN = 4


@dataclass
class Conversation:
    messages: list
    ok: bool
    fault_steps: list

    @property
    def name(self):
        return hashlib.sha256(json.dumps(self.messages).encode()).hexdigest()[:12]

    def records(self):
        """Read as an import would read it, from a file that holds no label."""
        records = Records()
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder) / "chat.jsonl").write_text(json.dumps({"messages": self.messages}) + "\n")
            for batch in read_records(file):
                assert not batch.problems, batch.problems
                records.extend(batch.records)
        return records

    def faulty_spans(self, run):
        """A tool call and the model call that asked for it are one step."""
        replies = [at for at, message in enumerate(self.messages) if message["role"] == "assistant"]
        wrong = {max(at for at in replies if at <= fault) for fault in self.fault_steps if fault >= replies[0]}
        steps = [step for each in run.conversation for step in each.steps]
        # Counted from the end, since a greeting before the first request is no step.
        positions = iter(replies[len(replies) - sum(step.kind is StepKind.LLM for step in steps) :])
        spans, position = set(), None
        for step in steps:
            position = next(positions) if step.kind is StepKind.LLM else position
            if position in wrong:
                spans.add(step.span.span_id)
        return spans


def read_log(path):
    lines = [json.loads(line) for line in path.read_text().split("\n") if line]
    return [Conversation(line["messages"], line["ok"], line.get("fault_steps") or []) for line in lines]


def last_analysis(records):
    return list(analyse_conversations(split_runs(records), Rules()))[-1]


def write_prompts(options):
    options.folder.mkdir(parents=True, exist_ok=True)
    random, chosen = Random(options.seed), []
    for path in options.logs:
        conversations = read_log(path)[options.skip :]
        for ok in (True, False):
            alike = [conversation for conversation in conversations if conversation.ok == ok]
            chosen += random.sample(alike, min(options.sample // 2, len(alike)))
    # By name, so that the files' times say nothing of their labels.
    for conversation in sorted(chosen, key=lambda conversation: conversation.name):
        messages = opening(build_case_file(last_analysis(conversation.records())))
        text = "\n\n".join(f"===== {message.role} =====\n{message.text}" for message in messages)
        (options.folder / f"{conversation.name}.txt").write_text(text + "\n")
    print(f"Wrote {len(chosen)} prompts to {options.folder}.")


@dataclass
class Replayed:
    conversation: Conversation
    flagged: bool
    hits: list  # For each of the model's suspects, whether it is a labelled step.
    hits_after_complaint: list  # The same for all suspects, once the rules' leads are in view too.
    rules_flag: bool  # With no model, some run of the conversation is not clean.
    last_action_hits: bool
    accepted: int
    refused: int
    unreadable: bool
    tokens: tuple


def replay_one(conversation, reply):
    records = conversation.records()
    unaided = list(analyse_conversations(split_runs(records), Rules()))
    case = build_case_file(unaided[-1])
    replies = [reply]

    def ask(_messages):
        if not replies:
            raise ModelError("Only the first answer was recorded.")
        return replies.pop()

    try:
        answer = investigate(case, ask, "replayed")
    except ModelError:
        answer = None
    findings = answer.findings if answer else []
    records.events = [*records.events, *(finding.record(time.time_ns()) for finding in findings)]
    analysis = last_analysis(records)
    complaint = Event(analysis.run.run_id, "", "complaint", OUTCOME_EVENT, time.time_ns(), {"verdict": "bad"})
    complained = last_analysis(Records(records.spans, [*records.events, complaint]))
    faulty = conversation.faulty_spans(analysis.run)
    tokens = (sum(len(message.text) for message in opening(case)) // CHARS_A_TOKEN, len(reply) // CHARS_A_TOKEN)
    return Replayed(
        conversation,
        any(map(is_likely, analysis.chain.suspects)),
        [suspect.span.span_id in faulty for suspect in analysis.chain.suspects if suspect.basis is Basis.MODEL],
        [suspect.span.span_id in faulty for suspect in complained.chain.suspects],
        any(each.chain.verdict is not Verdict.CLEAN for each in unaided),
        last_action(analysis.run).span.span_id in faulty,
        len(findings),
        len(answer.refusals) if answer else 0,
        answer is None,
        tokens,
    )


def last_action(run):
    """The one-line rule: the last call that changed something, else the answer."""
    steps = [step for each in run.conversation for step in each.steps]
    return next((step for step in reversed(steps) if step.kind is StepKind.TOOL and is_action(step)), steps[-1])


def share(label, hits):
    low, high = wilson_interval(sum(hits), len(hits))
    print(f"{label}: {sum(hits)} of {len(hits)} (95% interval {low:.0%} to {high:.0%})")


def replay(options):
    results = [
        replay_one(conversation, file.read_text())
        for path in options.logs
        for conversation in read_log(path)
        if (file := options.folder / f"{conversation.name}.json").exists()
    ]
    if not results:
        sys.exit(f"{options.folder} holds no answer about these logs.")
    failed = [result for result in results if not result.conversation.ok]
    labelled = [result for result in failed if result.conversation.fault_steps]
    share("Failed conversations found unasked", [result.flagged for result in failed])
    share("Good conversations flagged", [result.flagged for result in results if result.conversation.ok])
    share("Labelled step named first", [result.hits[:1] == [True] for result in labelled])
    share("Labelled step among the suspects", [any(result.hits) for result in labelled])
    share("Labelled step first after a complaint", [result.hits_after_complaint[:1] == [True] for result in labelled])
    share("With no model, failed ones not clean", [result.rules_flag for result in failed])
    share("With no model, good ones not clean", [result.rules_flag for result in results if result.conversation.ok])
    share("The last action, else the answer, is a labelled step", [result.last_action_hits for result in labelled])
    accepted, refused = sum(result.accepted for result in results), sum(result.refused for result in results)
    print(f"Findings refused: {refused} of {accepted + refused}")
    print(f"Unreadable answers: {sum(result.unreadable for result in results)} of {len(results)}")
    asked, answered = (statistics.mean(side) for side in zip(*(result.tokens for result in results), strict=True))
    print(f"Tokens a case, at {CHARS_A_TOKEN} characters each: {asked:,.0f} in, {answered:,.0f} out")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["prompts", "replay"])
    parser.add_argument("folder", type=Path, help="where the prompts go, or where the answers are")
    parser.add_argument("logs", type=Path, nargs="+")
    parser.add_argument("--skip", type=int, default=0, help="lines to pass over at the start of each log")
    parser.add_argument("--sample", type=int, default=32, help="conversations from each log, half of them failed")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    (write_prompts if options.action == "prompts" else replay)(options)


if __name__ == "__main__":
    main()
