import json

from attribution.analysis.model import Role, StepKind
from attribution.analysis.runs.assemble import build_run
from ingest.records import VIOLATION_EVENT
from tests.support.spans import agent, event, link, llm, records, span, tool, workflow


def build(*items):
    return build_run(records(*items))


def turn_of(run, agent_span):
    return next(turn for turn in run.turns if turn.span is agent_span)


def owned_by(name):
    return {"gen_ai.agent.name": name}


def test_a_nested_planner_is_both_dispatched_and_dispatcher():
    top = agent("top")
    first = llm(top, calls=[("middle", {"task": "Price it"})])
    call = tool("middle", top, at=200, ms=5000, arguments={"task": "Price it"})
    middle = agent("middle", call, ms=4000)
    second = llm(middle, output="Ask the pricer")
    pricer = agent("pricer", middle, at=200, output="12")
    run = build(top, first, call, middle, second, pricer)
    assert [turn.role for turn in run.turns] == [Role.PLANNER, Role.PLANNER, Role.WORKER]
    assert [turn.decision and turn.decision.span for turn in run.turns] == [None, first, second]
    assert run.turns[1].input == "Price it"
    assert run.turns[0].steps[1].kind is StepKind.DISPATCH


def test_two_tasks_for_one_agent_in_one_decision_each_find_their_own():
    lead = agent("lead")
    decision = llm(lead, calls=[("hotels", {"task": "Oslo"}), ("hotels", {"task": "Bergen"})])
    workers = [agent("hotels", lead, at=200), agent("hotels", lead, at=201)]
    run = build(lead, decision, *workers)
    assert [(turn.input, turn.decision.span) for turn in run.turns[1:]] == [("Oslo", decision), ("Bergen", decision)]


def test_a_long_request_that_is_repeated_word_for_word_is_a_new_decision():
    lead, task = agent("lead"), " ".join(["Find a quiet room in Oslo."] * 30)
    first, again = (llm(lead, at=at, calls=[("hotels", {"task": task})]) for at in (0, 1000))
    call = tool("hotels", lead, at=200, ms=500, arguments={"task": task})
    workers = [agent("hotels", call, ms=400), agent("hotels", lead, at=1200)]
    run = build(lead, first, call, again, *workers)
    assert [(turn.input, turn.decision.span) for turn in run.turns[1:]] == [(task, first), (task, again)]


def test_the_decision_is_the_call_that_names_the_worker_not_just_the_latest():
    lead = agent("lead")
    plan = llm(lead, output="First the scout, then the Copy Writer.")
    remark = llm(lead, at=1200, output="Looks fine so far.")
    writer = agent("copy_writer", lead, at=2000)
    run = build(lead, plan, agent("scout", lead, at=200), remark, writer)
    assert turn_of(run, writer).decision.span is plan


def test_a_plan_span_is_the_decision_unless_it_holds_the_model_call():
    lead = agent("lead")
    plan = span("plan lead", lead, attributes={"gen_ai.operation.name": "plan", **owned_by("lead")})
    worker, call = agent("scout", lead, at=200), llm(plan, tokens=(5, 1))
    assert turn_of(build(lead, plan, worker), worker).decision.span is plan
    assert turn_of(build(lead, plan, call, worker), worker).decision.span is call


def test_a_worker_with_no_recorded_decision_has_none():
    lead = agent("lead")
    worker = agent("scout", lead, at=10)
    turn = turn_of(build(lead, worker, llm(lead, at=2000, output="The scout is done")), worker)
    assert (turn.dispatcher.agent, turn.decision) == ("lead", None)


def test_agents_in_a_fixed_pipeline_do_not_dispatch_each_other():
    root = workflow("digest", task="Sum up the week")
    run = build(
        root, agent("reader", root, output="Notes for the editor"), agent("editor", root, at=1000, output="Done.")
    )
    assert [(turn.role, turn.dispatcher) for turn in run.turns] == [(Role.WORKER, None)] * 2
    assert (run.workflow, run.request, run.result) == ("digest", "Sum up the week", "Done.")


def test_a_router_outside_any_agent_is_still_a_decision():
    root = workflow("desk")
    router, worker = llm(root, output="billing"), agent("billing", root, at=200, output="Refunded")
    run = build(root, router, worker, llm(root, at=2000, output="FINISH"))
    assert turn_of(run, worker).decision.span is router
    assert run.result == "Refunded"


def test_a_worker_in_its_own_trace_finds_its_decision_however_it_is_tied():
    lead = agent("lead", output="Sent")
    decision, later = llm(lead, output="Score it"), llm(lead, at=5000, output="Sent")
    upstream = {"upstream_trace_id": lead.trace_id}
    linked = agent("scorer", at=300, ms=100, links=[link(lead)])
    marked = agent("scorer", at=300, ms=100, attributes=upstream)
    reported = agent("scorer", at=300, ms=100)
    for worker, *more in ([linked], [marked], [reported, event(VIOLATION_EVENT, reported, upstream)]):
        run = build(lead, decision, later, worker, *more)
        assert turn_of(run, worker).decision.span is decision
        assert (run.run_id, run.result) == (lead.trace_id, "Sent")


def test_a_link_outranks_a_worker_clock_that_runs_behind():
    lead = agent("lead")
    decision, call = llm(lead, calls=[("enqueue", {})]), tool("enqueue", lead, at=200)
    worker = agent("scorer", at=-9000, ms=100, links=[link(call)])
    assert turn_of(build(lead, decision, call, worker), worker).decision.span is decision


def test_dispatchers_form_no_loop_when_links_do():
    first, second = agent("first"), agent("second", at=10)
    first.links, second.links = [link(second)], [link(first)]
    assert sum(turn.dispatcher is None for turn in build(first, second).turns) == 1


def test_a_transfer_that_names_no_agent_is_a_tool():
    teller = agent("teller")
    run = build(teller, tool("transfer_to_savings", teller, result="ok"))
    assert run.steps[0].kind is StepKind.TOOL


def test_calls_that_name_their_agent_make_turns_without_agent_spans():
    root = span("request", ms=9000)
    run = build(
        root,
        llm(root, output='{"next": "scout"}', attributes=owned_by("lead")),
        llm(root, at=200, calls=[("search", {})], attributes=owned_by("scout")),
        tool("search", root, at=400, result="3 hits", attributes=owned_by("scout")),
        llm(root, at=600, output="Three", attributes=owned_by("scout")),
        llm(root, at=800, output="There are three.", attributes=owned_by("lead")),
    )
    assert [(turn.agent, len(turn.steps)) for turn in run.turns] == [("lead", 1), ("scout", 3), ("lead", 1)]
    assert run.turns[1].decision is run.turns[0].steps[0]
    assert run.result == "There are three."


def test_a_turn_whose_span_has_not_arrived_has_not_ended():
    worker = agent("scout", agent("lead"))
    run = build(llm(worker, output="Searching", attributes=owned_by("scout")))
    assert [(turn.agent, turn.ended) for turn in run.turns] == [("scout", False)]
    assert not run.ended


def test_an_agent_name_stamped_on_every_span_makes_no_extra_turns():
    worker = agent("scout")
    call = tool("search", worker, attributes=owned_by("scout"))
    run = build(worker, call, span("GET", call, attributes=owned_by("scout")))
    assert [step.kind for turn in run.turns for step in turn.steps] == [StepKind.TOOL]
    assert len(run.turns) == 1


def test_a_trace_with_no_agent_still_has_a_turn():
    root = span("GET /orders/1234567", ms=900)
    run = build(root, llm(root, prompt="Where is it?", output="In Ghent", tokens=(7, 2)))
    assert (len(run.turns), run.input_tokens, run.workflow) == (1, 7, "GET /orders")
    assert (run.request, run.result) == ("Where is it?", "In Ghent")


def test_a_guardrails_verdict_is_not_the_agents_answer():
    worker = agent("scout")
    guard = span("safety", worker, at=500, attributes={"openinference.span.kind": "GUARDRAIL"})
    run = build(worker, llm(worker, output="Three", tokens=(5, 1)), guard, llm(guard, output="safe", tokens=(3, 1)))
    assert (run.result, run.input_tokens) == ("Three", 8)


def test_a_failed_planner_has_no_result_though_its_worker_answered():
    lead = agent("lead", error="timed out")
    run = build(lead, agent("scout", lead, output="Three"))
    assert (run.result, run.result_turn.error) == (None, "timed out")


def test_an_agents_usage_counts_only_when_no_call_below_it_reports_any():
    usage = {"gen_ai.usage.input_tokens": 40}
    lead = agent("lead", attributes=usage)
    assert build(lead, llm(lead, tokens=(25, 1))).input_tokens == 25
    assert build(lead, llm(lead)).input_tokens == 40


def test_a_tool_result_that_only_the_next_prompt_holds_is_recovered():
    def messages(role, part):
        return json.dumps([{"role": role, "parts": [{"id": "c1", **part}]}])

    worker = agent("scout")
    ask = llm(
        worker, attributes={"gen_ai.output.messages": messages("assistant", {"type": "tool_call", "name": "search"})}
    )
    result = messages("tool", {"type": "tool_call_response", "response": "3 hits"})
    answer = llm(worker, at=400, output="Three", attributes={"gen_ai.input.messages": result})
    for spans in ([], [tool("search", worker, at=200)]):
        step = build(worker, ask, answer, *spans).steps[1]
        assert (step.kind, step.name, step.output) == (StepKind.TOOL, "search", "3 hits")


def test_the_nearest_observed_version_wins_and_the_model_fills_in():
    resource = {"contract.schema_version": "1", "contract.business_policy_version": "old", "service.version": "9"}
    lead = agent("lead", attributes={"contract.business_policy_version": "new", "contract.version": 4})
    worker = agent("scout", lead, attributes={"contract.schema_version": 2}, resource=resource)
    versions = turn_of(build(lead, worker, llm(worker, model="m-2")), worker).versions
    assert (versions.schema_version, versions.business_policy_version) == ("2", "new")
    assert (versions.model_version, versions.service_version, versions.contract_version) == ("m-2", "9", "")


def test_a_run_of_events_alone_takes_its_ids_and_times_from_them():
    report = event(VIOLATION_EVENT, agent("scout"))
    run = build(report)
    assert (run.trace_ids, run.start_ns, run.end_ns) == ([report.trace_id], report.time_ns, report.time_ns)
    assert not run.ended


def test_five_thousand_nested_agents_need_no_recursion():
    spans = [agent("a0")]
    for number in range(1, 5000):
        spans.append(agent(f"a{number}", spans[-1], at=1))
    assert build(*spans).turns[-1].dispatcher.agent == "a4998"


def test_a_call_that_two_instrumentations_record_is_one_step():
    worker, reply = agent("scout"), {"gen_ai.response.id": "r1"}
    outer = llm(worker, tokens=(9, 1), attributes=reply, scope="framework")
    for parent in (outer, worker):
        run = build(worker, outer, llm(parent, at=1, output="Hi", tokens=(9, 1), attributes=reply, scope="client"))
        assert [(step.span, step.output, step.input_tokens) for step in run.steps] == [(outer, "Hi", 9)]
