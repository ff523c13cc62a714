"""Calls the worker, checks its answer, and runs the contract's remedies until one holds."""

import asyncio
import random
import time

from multidict import CIMultiDict

from attribution.analysis.contracts.contract import Discard, Escalate, Fallback, LastGood, Remedy, Retry
from attribution.analysis.contracts.work import Work
from attribution.analysis.findings import Clause, ClauseState, ViolationType
from attribution.proxy import answers
from attribution.proxy.answer_cache import LastGoodResults
from attribution.proxy.calls import Attempt, Call, Measure, Reply, Request, Result, text_of
from attribution.proxy.judge import Judge, check_input, check_reply
from attribution.proxy.setup import Setup
from attribution.proxy.tools import OpenAttempts
from attribution.proxy.upstream import Upstream
from ingest.json_text import json_bytes

LONGEST_BACKOFF_SECONDS = 60
HOOK_SECONDS = 10


def backoff_seconds(retry: Retry, number: int) -> float:
    """Doubles from one retry to the next. The jitter keeps callers that failed together from returning together."""
    return min(retry.backoff_ms / 1000 * 2.0**number * random.uniform(0.5, 1.5), LONGEST_BACKOFF_SECONDS)


class Enforcer:
    def __init__(self, setup: Setup, upstream: Upstream, judge: Judge, open_attempts: OpenAttempts) -> None:
        self._setup, self._upstream, self._judge, self._open = setup, upstream, judge, open_attempts
        self._last_good = LastGoodResults()

    async def enforce(self, call: Call) -> Reply:
        remedies = call.checker.contract.remedy
        given = check_input(call.checker, call.request.body)
        if any(clause.state is ClauseState.BROKEN for clause in given):
            call.attempts.append(Attempt(self._setup.worker, clauses=given))
            # No worker can mend the input.
            remedies = [remedy for remedy in remedies if isinstance(remedy, Discard | Escalate)]
        elif answer := await self._attempt(call, self._setup.worker, Result.PASSED, given):
            return answer
        for remedy in remedies:
            if answer := await self._apply(call, remedy, given):
                return answer
        return self._escalate(call, Escalate())

    async def _apply(self, call: Call, remedy: Remedy, given: list[Clause]) -> Reply | None:
        match remedy:
            case Retry():
                return await self._retry(call, remedy, given) if call.checker.contract.idempotent else None
            case Fallback():
                call.remedies.append("fallback")
                return await self._attempt(call, self._setup.worker_named(remedy.worker), Result.FALLBACK, given)
            case LastGood():
                return self._serve_last_good(call, remedy)
            case Discard():
                return await self._discard(call, remedy)
            case Escalate():
                return self._escalate(call, remedy)

    async def _attempt(self, call: Call, worker: str, result: Result, given: list[Clause]) -> Reply | None:
        contract = call.checker.contract
        attempt = call.begin(worker)
        with self._open.during(call.trace, attempt) as trace:
            address, patience = self._setup.workers[worker], self._setup.patience(contract)
            reply = attempt.reply = await self._upstream.fetch(address, call.request, trace, patience)
        attempt.clauses = given + await self._judge.check(call, attempt, reply)
        if attempt.broken:
            return None
        if reply.is_denial:
            # If a fallback refuses the caller's credentials, go on to the next remedy.
            denial = answers.delivery(reply, Result.DENIED, [])
            return None if result is Result.FALLBACK else call.finish(Result.DENIED, denial)
        is_backed = all(c.type is not ViolationType.EVIDENCE_MISSING for c in attempt.having(ClauseState.UNCHECKED))
        if is_backed and any(isinstance(remedy, LastGood) for remedy in contract.remedy):
            self._last_good.keep(call.request, reply)
        call.settled_by = attempt.span_id
        return call.finish(result, answers.delivery(reply, result, attempt.clauses))

    async def _retry(self, call: Call, retry: Retry, given: list[Clause]) -> Reply | None:
        call.remedies.append("retry")
        for number in range(retry.attempts):
            await asyncio.sleep(backoff_seconds(retry, number))
            if answer := await self._attempt(call, self._setup.worker, Result.RETRIED, given):
                return answer
            if number + 1 < retry.attempts:
                # Another retry follows, so keep "retry" in the failed attempt's remedy path.
                call.attempts[-1].remedies_before -= 1
        return None

    def _serve_last_good(self, call: Call, remedy: LastGood) -> Reply | None:
        measure = _begin(call, "last_good")
        found = self._last_good.find(call.request, remedy.max_age_seconds)
        if found is None:
            return _fail(measure, "No recent result is kept for this input and caller.")
        reply, age = found
        # Another version of the contract may have taken effect since.
        if any(clause.state is ClauseState.BROKEN for clause in check_reply(call, reply, Work())):
            return _fail(measure, "The kept result breaks the contract.")
        answer = answers.delivery(reply, Result.STALE, [])
        answer.headers["Age"] = str(int(age))
        _settle(call, measure, f"Served a result that was {age:,.0f} s old.")
        return call.finish(Result.STALE, answer)

    async def _discard(self, call: Call, remedy: Discard) -> Reply | None:
        measure, ending = _begin(call, "discard"), "The result was discarded."
        if call.attempts[0].reply is None:
            ending = "The call was discarded."
        elif hook := remedy.compensation:
            trace = call.trace.headers(measure.span_id)
            reply = await self._upstream.fetch(self._setup.hooks[hook], _compensation(call), trace, HOOK_SECONDS)
            if reply.failure:
                return _fail(measure, f"The hook {hook} {reply.failure}.")
            ending = f"The result was discarded, and {hook} was called."
        _settle(call, measure, ending)
        return call.finish(Result.DISCARDED, answers.breach(call, Result.DISCARDED, ending))

    def _escalate(self, call: Call, remedy: Escalate) -> Reply:
        measure = _begin(call, "escalate")
        measure.end_ns, measure.detail = time.time_ns(), f"It was escalated to {remedy.to or 'a person'}."
        return call.finish(Result.ESCALATED, answers.breach(call, Result.ESCALATED, measure.detail))


def _begin(call: Call, action: str) -> Measure:
    call.remedies.append(action)
    call.measures.append(measure := Measure(action))
    return measure


def _settle(call: Call, measure: Measure, detail: str) -> None:
    measure.end_ns, measure.detail, call.settled_by = time.time_ns(), detail, measure.span_id


def _fail(measure: Measure, detail: str) -> Reply | None:
    measure.end_ns, measure.detail, measure.failed = time.time_ns(), detail, True
    return None


def _compensation(call: Call) -> Request:
    """The request to the hook has none of the caller's headers, since the hook is a third party."""
    document = answers.account(call) | {
        "message_id": call.message_id or None,
        "input": text_of(call.request.body),
        "outputs": [{"worker": a.worker, "output": text_of(a.reply.body)} for a in call.attempts if a.reply],
    }
    return Request("POST", "", CIMultiDict({"Content-Type": "application/json"}), json_bytes(document))
