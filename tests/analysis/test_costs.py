import json

import pytest
from genai_prices import Usage, calc_price

from attribution.analysis.costs import fill_costs
from attribution.analysis.rules import Price
from attribution.analysis.runs.assemble import build_run
from ingest.times import from_ns
from tests.support.spans import ZERO_NS, agent, llm, records, span

READ, WRITE = "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_creation.input_tokens"
REASONING, TOTAL = "gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.total_tokens"


def priced(attributes=None, prices=None, **options):
    writer = agent("writer", output="Done")
    run = build_run(records(writer, llm(writer, output="Done", attributes=attributes, **options)))
    fill_costs(run, prices or {})
    return run.steps[0]


@pytest.mark.parametrize(
    ("tokens", "attributes", "whole"),
    [
        ((1000, 50), {READ: 900, TOTAL: 1050}, (1000, 50)),
        ((1000, 50), {READ: 900}, (1000, 50)),
        ((1000, 50), {READ: 900, TOTAL: 1950}, (1900, 50)),
        ((40, 50), {READ: 900, WRITE: 60}, (1000, 50)),
        ((40, 50), {"ai.usage.cachedInputTokens": 900, "ai.usage.totalTokens": 90}, (940, 50)),
        ((100, 50), {REASONING: 30, TOTAL: 150}, (100, 50)),
        ((100, 50), {"llm.token_count.completion_details.reasoning": 30, "llm.token_count.total": 180}, (100, 80)),
        ((100, 50), {REASONING: 700}, (100, 750)),
        ((100, 50), {READ: 20, REASONING: 30, TOTAL: 200}, (120, 80)),
    ],
)
def test_cached_and_reasoning_tokens_count_once_inside_or_outside(tokens, attributes, whole):
    step = priced(attributes, tokens=tokens)
    assert (step.input_tokens, step.output_tokens) == whole


@pytest.mark.parametrize(
    "response",
    [
        {"usage": {"prompt_tokens": 100, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 60}}},
        {"usage": {"input_tokens": 40, "output_tokens": 9, "cache_read_input_tokens": 60}},
        {
            "usage_metadata": {
                "prompt_token_count": 100,
                "candidates_token_count": 4,
                "thoughts_token_count": 5,
                "cached_content_token_count": 60,
            }
        },
        {
            "generations": [
                [
                    {
                        "message": {
                            "kwargs": {
                                "usage_metadata": {
                                    "input_tokens": 100,
                                    "output_tokens": 9,
                                    "input_token_details": {"cache_read": 60},
                                }
                            }
                        }
                    }
                ]
            ]
        },
    ],
)
def test_counts_that_were_dropped_are_read_from_the_response(response):
    step = priced({"output.value": json.dumps(response)})
    assert (step.input_tokens, step.output_tokens, step.token_shares.cache_read) == (100, 9, 60)


@pytest.mark.parametrize("size", [10_000, 200_000, 200_001])
@pytest.mark.parametrize(
    ("model", "listed", "vendor"),
    [
        ("claude-sonnet-4-5", "claude-sonnet-4-5", "anthropic"),
        ("openai/gpt-4o-2024-08-06", "gpt-4o", "openai"),
        ("models/gemini-2.5-pro", "gemini-2.5-pro", "google"),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", "us.anthropic.claude-sonnet-4-20250514-v1:0", "aws"),
    ],
)
def test_published_prices_agree_with_the_packages_own_sums(model, listed, vendor, size):
    usage = Usage(input_tokens=size, output_tokens=500, cache_read_tokens=6000, cache_write_tokens=1000)
    expected = calc_price(usage, listed, provider_id=vendor, genai_request_timestamp=from_ns(ZERO_NS)).total_price
    assert priced({READ: 6000, WRITE: 1000}, model=model, tokens=(size, 500)).cost == pytest.approx(float(expected))


@pytest.mark.parametrize(("model", "provider"), [("our-own-7b", None), ("mistral-large", "ollama"), ("", None)])
def test_a_model_with_no_list_price_has_no_cost(model, provider):
    assert priced({"gen_ai.provider.name": provider}, model=model, tokens=(10, 1)).cost is None


def test_the_span_goes_before_the_project_and_the_project_before_the_list():
    prices, tokens = {"gpt-4o": Price(20, 100)}, (1000, 100)
    assert priced({"llm.cost.total": 7}, prices, tokens=tokens).cost == 7
    assert priced(None, prices, model="openai/gpt-4o-2024-08-06", tokens=tokens).cost == 0.03
    assert (
        priced(None, prices, model="gpt-4o-mini", tokens=tokens).cost == priced(model="gpt-4o-mini", tokens=tokens).cost
    )


def test_a_projects_rates_for_shares_are_its_own_or_else_discounted_as_published():
    shares, own = {READ: 800, REASONING: 50}, Price(10, 100, cache_read=1, reasoning=200)
    assert priced(shares, {"ours": own}, model="ours", tokens=(1000, 100)).cost == pytest.approx(0.0178)
    # OpenAI halves the price of this model's cached input.
    assert priced(shares, {"gpt-4o": Price(10, 100)}, tokens=(1000, 100)).cost == pytest.approx(0.016)


def side_by_side(second_output="Hello", second_tokens=(100, 10), scope="client", at=10):
    root = span("POST /ask", ms=1000)
    worker = agent("greeter", root)
    first = llm(worker, output="Hello", tokens=(100, 10), scope="framework")
    second = llm(root, at=at, ms=80, output=second_output, tokens=second_tokens, model="gpt-4o-2024-08-06", scope=scope)
    return build_run(records(root, worker, first, second))


@pytest.mark.parametrize("second", [{}, {"second_output": None}, {"second_tokens": (0, 0)}])
def test_one_call_recorded_on_two_branches_counts_once(second):
    run = side_by_side(**second)
    assert (run.input_tokens, len(run.turns[0].steps), run.loose_steps) == (100, 1, [])


@pytest.mark.parametrize("second", [{"second_output": "Goodbye"}, {"scope": "framework"}, {"at": 200}])
def test_calls_that_only_look_alike_both_count(second):
    assert side_by_side(**second).input_tokens == 200


def test_an_agent_served_as_a_model_is_not_counted_by_its_caller_too():
    caller = llm(None, output="Hello", tokens=(100, 10), ms=1000)
    served = agent("greeter", caller)
    run = build_run(records(caller, served, llm(served, output="Hello", tokens=(100, 10))))
    assert (run.input_tokens, run.result, len(run.turns)) == (100, "Hello", 1)
