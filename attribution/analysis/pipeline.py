"""From one run's records to all that is said about it."""

from attribution.analysis.chain.build import build_chain
from attribution.analysis.chain.reports import merge_violations, reported_violations
from attribution.analysis.chain.standing import assign_standing
from attribution.analysis.contracts.judging import attach_contracts, checked_violations, judge_turns
from attribution.analysis.coordination.assess import assess_coordination
from attribution.analysis.costs import fill_costs
from attribution.analysis.findings import Analysis
from attribution.analysis.model import Run
from attribution.analysis.outcomes import read_evaluations, read_outcome, read_review
from attribution.analysis.provenance.suspects import find_suspects
from attribution.analysis.rules import Rules
from attribution.analysis.runs.assemble import build_run
from attribution.analysis.runs.continued import join_prompts
from attribution.analysis.signals.suspects import signal_suspects
from ingest.records import Records


def analyse(records: Records, rules: Rules, previous: Analysis | None = None) -> Analysis:
    """`previous` is the analysis of the run before this one in its conversation."""
    return analyse_run(build_run(records), rules, previous)


def analyse_run(run: Run, rules: Rules, previous: Analysis | None = None) -> Analysis:
    if previous:
        run.previous, run.unread_history = previous.run, previous.run.unread_history
    join_prompts(run)
    if run.capture_hint and rules.drops_content:
        run.capture_hint = "This project drops it on arrival (Settings, Masking)."
    fill_costs(run, rules.prices)
    evaluations = read_evaluations(run, rules.evaluators)
    outcome, review = read_outcome(run, evaluations), read_review(run)
    suspects = [*find_suspects(run, outcome), *signal_suspects(run, outcome)]
    checks = judge_turns(run, rules.contracts)
    violations = merge_violations([*reported_violations(run, suspects), *checked_violations(checks)])
    attach_contracts(violations, rules.contracts)
    assign_standing(run, violations, suspects)
    coordination = assess_coordination(run, checks, violations, rules.coordination)
    against_turns = [violation for violation in violations if not violation.is_own_drift]
    chain = build_chain(run, against_turns, suspects, coordination.flags, outcome, review)
    if run.unread_history:
        chain.missing.append(run.unread_history)
    return Analysis(run, violations, outcome, chain, checks, review, evaluations, coordination, previous)
