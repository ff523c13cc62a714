"""`backtrail explain --investigate`: has the operator's model read conversations, with no server."""

import secrets
import time
from collections.abc import Iterator

import click
from django.core.exceptions import ImproperlyConfigured
from rich.console import Console

from attribution.analysis.findings import Analysis
from attribution.analysis.investigation.case_file import build_case_file
from attribution.analysis.investigation.dialogue import ModelError, investigate
from attribution.analysis.model import Message
from attribution.commands.chain_text import plain
from attribution.investigations.client import complete
from attribution.investigations.endpoint import Endpoint, operators_endpoint
from ingest.masking import Masker
from ingest.records import Event

# If this many fail before any succeeds, the set-up is probably at fault.
_TRIES_IN_VAIN = 3


class Reader:
    def __init__(self, console: Console) -> None:
        self._console, self._endpoint = console, _required_endpoint()
        self._mask = Masker(secrets.token_bytes(32)).text
        self._tokens = 0
        self.failed = False

    def findings(self, analyses: list[Analysis], most: int) -> Iterator[Event]:
        """Reads each complaint, and then each other conversation once, up to its last run."""
        followed = {analysis.previous for analysis in analyses}
        complaints = [analysis for analysis in analyses if analysis.outcome and analysis.outcome.bad]
        cases = list(dict.fromkeys([*complaints, *(analysis for analysis in analyses if analysis not in followed)]))
        answered = 0
        for number, analysis in enumerate(cases[:most], 1):
            try:
                with self._console.status(plain(f"{self._endpoint.model} reads {number} of {len(cases[:most])}")):
                    events = self._read(analysis)
                yield from events or ()
                answered += events is not None
            except ModelError as error:
                self.failed = True
                self._console.print(plain(f"Run {analysis.run.run_id} was not investigated. {error}", "yellow"))
                if number >= _TRIES_IN_VAIN and not answered:
                    break
        advice = " --most raises the limit, and --only picks one." if len(cases) > most else ""
        summary = f"{self._endpoint.model} read {answered} of {len(cases):,} cases, for {self._tokens:,} tokens."
        self._console.print(plain(summary + advice))

    def _read(self, analysis: Analysis) -> list[Event] | None:
        """None where no content was recorded for the model to read."""
        case = build_case_file(analysis, self._mask)
        if not case.has_content:
            return None
        answer = investigate(case, self._ask, self._endpoint.model)
        for refusal in answer.refusals:
            self._console.print(plain(f"Thrown away, about run {analysis.run.run_id}. {refusal}", "dim"))
        return [finding.record(time.time_ns()) for finding in answer.findings]

    def _ask(self, messages: list[Message]) -> str:
        reply = complete(self._endpoint, messages, as_json=True)
        self._tokens += reply.input_tokens + reply.output_tokens
        return reply.text


def _required_endpoint() -> Endpoint:
    try:
        endpoint = operators_endpoint()
    except ImproperlyConfigured as error:
        raise click.UsageError(str(error)) from None
    if not endpoint:
        raise click.UsageError("--investigate needs BACKTRAIL_MODEL_URL, BACKTRAIL_MODEL and any BACKTRAIL_MODEL_KEY.")
    return endpoint
