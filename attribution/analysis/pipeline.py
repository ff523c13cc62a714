"""From one run's records to all that is said about it."""

from attribution.analysis.chain.build import build_chain, findings_in_play
from attribution.analysis.chain.reports import merge_violations, reported_violations
from attribution.analysis.chain.standing import assign_standing
from attribution.analysis.contracts.judging import attach_contracts, checked_violations, judge_turns
from attribution.analysis.coordination.assess import assess_coordination
from attribution.analysis.costs import fill_costs
from attribution.analysis.detectors.catalogue import detect
from attribution.analysis.detectors.evaluations import evaluation_findings
from attribution.analysis.detectors.flags import flag_findings
from attribution.analysis.detectors.violations import violation_findings
from attribution.analysis.findings import Analysis, Standing
from attribution.analysis.guards.matching import check_guards
from attribution.analysis.lineage.fingerprints import add_fingerprints
from attribution.analysis.model import History, Run
from attribution.analysis.outcomes import read_evaluations, read_outcome, read_review, standing_evaluations
from attribution.analysis.ranking import is_proof
from attribution.analysis.rules import Rules
from attribution.analysis.runs.assemble import build_run
from attribution.analysis.runs.continued import join_prompts
from attribution.analysis.stages import Staged, alone
from ingest.records import Records


def analyse(records: Records, rules: Rules, previous: Analysis | None = None) -> Analysis:
    """`previous` is the analysis of the run before this one in its conversation."""
    return analyse_run(build_run(records), rules, previous)


def follow(run: Run, previous: Analysis | None) -> None:
    if previous:
        run.history = History(previous.run, previous.run.unread_history)


def analyse_run(run: Run, rules: Rules, previous: Analysis | None = None) -> Analysis:
    return alone(analysing(run, rules, previous))


def analysing(run: Run, rules: Rules, previous: Analysis | None = None) -> Staged[Analysis]:
    follow(run, previous)
    join_prompts(run)
    if run.capture_hint and rules.drops_content:
        run.capture_hint = "This project drops it on arrival (Settings, Masking)."
    add_fingerprints(run, rules.gaps)
    yield
    fill_costs(run, rules.prices)
    yield
    evaluations = read_evaluations(run, rules.evaluators)
    outcome, review = read_outcome(run, evaluations), read_review(run)
    checks = judge_turns(run, rules.contracts)
    yield
    findings = detect(run)
    yield
    proofs = [finding for finding in findings if is_proof(finding)]
    violations = merge_violations([*reported_violations(run, proofs), *checked_violations(checks)])
    attach_contracts(violations, rules.contracts)
    assign_standing(run, violations, proofs)
    yield
    coordination = assess_coordination(run, checks, violations, rules.coordination)
    yield
    against_turns = [violation for violation in violations if not violation.is_own_drift]
    if against_turns:
        # What was wrong with an attempt that a remedy replaced never reached the result.
        replaced = {violation.turn for violation in against_turns if violation.standing is Standing.REPAIRED}
        findings = [finding for finding in findings if finding.turn not in replaced]
        findings = violation_findings(run, against_turns, [proof for proof in proofs if proof in findings]) + findings
    findings += flag_findings(coordination.flags)
    findings += evaluation_findings(run, standing_evaluations(run, evaluations)) if evaluations else ()
    guards = check_guards(run, findings, rules.guards) if rules.guards else {}
    findings += [check.finding for check in guards.values() if check.finding]
    in_play = findings_in_play(run, findings, outcome, previous)
    chain = build_chain(run, in_play, against_turns, coordination.flags, outcome, review)
    return Analysis(
        run, violations, outcome, chain, checks, review, evaluations, coordination, previous, findings, guards
    )
