"""Plays the investigator's model. Its answers are scripted, and are checked and stored as a real one's would be."""

from attribution.analysis.investigation.case_file import CaseFile
from attribution.analysis.investigation.dialogue import investigate
from attribution.demo.claims import Claim
from attribution.demo.script import text
from attribution.demo.stories.judgement import ExcludedClaim
from attribution.demo.traffic import runs_of
from attribution.investigations.case_files import case_file_of
from attribution.investigations.models import State, Trigger
from attribution.investigations.runner import conclude
from attribution.projects.models import Project
from attribution.runs.loading import load_analysis

MODEL = "simulated model"
REASON = "payout_agent paid a claim that the policy excludes: the survey traced the damage to the sender's own packing."


def read_claims(project: Project, minutes: range, origin_ns: int) -> None:
    for run in (run for minute in minutes for run in runs_of(minute, origin_ns)):
        is_new = type(run) in (Claim, ExcludedClaim) and not project.investigations.filter(run_id=run.script.trace_id)
        if is_new and (analysis := load_analysis(project, run.script.trace_id)):
            _read(project, case_file_of(project, analysis), isinstance(run, ExcludedClaim))


def _read(project: Project, case: CaseFile, is_excluded: bool) -> None:
    answer = investigate(case, lambda _: _reply(case, is_excluded), MODEL)
    read = {"run_id": case.run_id, "model": MODEL, "steps": len(case.steps), "fingerprint": case.fingerprint}
    # Made as done, so that no worker takes it up.
    conclude(project.investigations.create(trigger=Trigger.SAMPLE, sampled=True, state=State.DONE, **read), answer)


def _reply(case: CaseFile, is_excluded: bool) -> str:
    if not is_excluded:
        return text({"findings": [], "criteria": dict.fromkeys(case.criteria, "kept")})
    calls = [(number, place.step) for number, place in enumerate(case.steps, 1) if place.step]
    number, payment = [(number, step) for number, step in calls if step.name == "send_payment"][-1]
    found = {"step": number, "quote": f"send_payment({payment.arguments})", "kind": "forbidden_action"}
    return text({"findings": [found | {"reason": REASON, "confidence": 0.9, "criterion": "C1"}]})
