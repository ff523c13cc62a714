"""Values that an agent altered, invented or miscalculated, as provenance finds them."""

from collections.abc import Iterator

from attribution.analysis.findings import SHOWN, UNREAD, Finding
from attribution.analysis.model import LLM_STEP, Run
from attribution.analysis.provenance.counterparts import PROOF
from attribution.analysis.provenance.evidence import evidence_for, reason, shown
from attribution.analysis.provenance.faults import Fault
from attribution.analysis.provenance.ledger import Ledger
from attribution.analysis.provenance.passages import TASK
from attribution.analysis.provenance.resemblance import TELLING_SLIP
from attribution.analysis.provenance.search import doubtful_faults, plain_faults
from attribution.analysis.provenance.spread import carriers, repeated_in
from attribution.analysis.text.context import field_of
from attribution.analysis.text.lexicon import language_of

_DOUBTED_RUNS = 12


def wrong_values(run: Run) -> Iterator[Finding]:
    ledger = Ledger(run)
    return (as_finding(ledger, fault) for fault in plain_faults(ledger))


def doubtful_values(run: Run) -> Iterator[Finding]:
    for ledger in map(Ledger, run.conversation[-_DOUBTED_RUNS:]):
        yield from (as_finding(ledger, fault) for fault in doubtful_faults(ledger))


def as_finding(ledger: Ledger, fault: Fault) -> Finding:
    passage, value = fault.claim
    turn, step = passage.turn, passage.step
    assert turn is not None  # Only an agent's own words are judged.
    # Miscopied digits and JSON fields read the same in any language.
    rests_on_wording = fault.slip < TELLING_SLIP and not field_of(value)
    decision = step if passage.voice is TASK or not turn.decision else turn.decision
    return Finding(
        turn,
        step if step and step.kind is LLM_STEP else None,
        fault.kind.value,
        reason(fault),
        evidence_for(fault, carriers(ledger, fault.claim)),
        {
            SHOWN: fault.points >= PROOF,
            UNREAD: rests_on_wording and language_of(passage.text, ledger.run.request or "") is None,
            "signs": min(fault.points - PROOF, 2),
            "contradicted": fault.is_contradicted,
            "in_result": passage is ledger.result or repeated_in(ledger.result, value) is not None,
        },
        decision_span_id=decision.span.span_id if decision else "",
        field=field_of(value) or (field_of(fault.source.value) if fault.source else ""),
        value=shown(fault.claim),
    )
