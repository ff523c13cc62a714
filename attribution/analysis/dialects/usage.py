"""A model call's tokens, and the cost that its span states."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from attribution.analysis.dialects.values import amount, count, first, mapping, mappings
from attribution.analysis.model import NO_SHARES, TokenShares
from ingest.records import Attributes

_INPUT_KEYS = ("gen_ai.usage.input_tokens", "llm.token_count.prompt", "gen_ai.usage.prompt_tokens")
_OUTPUT_KEYS = ("gen_ai.usage.output_tokens", "llm.token_count.completion", "gen_ai.usage.completion_tokens")
_TOTAL_KEYS = ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens", "ai.usage.totalTokens")
_SHARE_KEYS = (
    (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.input_tokens.cached",
        "gen_ai.usage.details.cache_read_tokens",
        "llm.token_count.prompt_details.cache_read",
        "ai.usage.inputTokenDetails.cacheReadTokens",
        "ai.usage.cachedInputTokens",
    ),
    (
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.input_tokens.cache_write",
        "gen_ai.usage.details.cache_write_tokens",
        "llm.token_count.prompt_details.cache_write",
        "ai.usage.inputTokenDetails.cacheWriteTokens",
    ),
    (
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "gen_ai.usage.output_tokens.reasoning",
        "gen_ai.usage.details.reasoning_tokens",
        "gen_ai.usage.experimental.reasoning_tokens",
        "llm.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
        "ai.usage.outputTokenDetails.reasoningTokens",
        "ai.usage.reasoningTokens",
    ),
)
_ANY_SHARE_KEYS = frozenset[str]().union(*_SHARE_KEYS)
_COST_KEYS = ("llm.cost.total", "operation.cost", "gen_ai.usage.cost", "gen_ai.cost.total_cost", "litellm.cost.total")
_PART_COST_KEYS = ("llm.cost.prompt", "llm.cost.completion", "gen_ai.usage.input_cost", "gen_ai.usage.output_cost")
_ANY_COST_KEYS = frozenset((*_COST_KEYS, *_PART_COST_KEYS))


class Usage(Struct, gc=False):
    """As reported: cache and reasoning `shares` may or may not be in the counts."""

    input: int
    output: int
    shares: TokenShares = NO_SHARES
    total: int = 0

    def whole(self) -> tuple[int, int]:
        """Input and output including their shares.

        A share is added if the total implies it, or it is too big to fit.
        """
        given, made, (read, written, reasoning) = self.input, self.output, self.shares
        cached, surplus = read + written, self.total - given - made
        cache_is_outside = cached > given or surplus in (cached, cached + reasoning)
        surplus -= cached if cache_is_outside and surplus >= cached else 0
        reasoning_is_outside = reasoning > made or surplus == reasoning
        return given + cached * cache_is_outside, made + reasoning * reasoning_is_outside


def stated_tokens(attributes: Attributes) -> tuple[int, int]:
    return count(first(attributes, _INPUT_KEYS)), count(first(attributes, _OUTPUT_KEYS))


def with_shares(tokens: tuple[int, int], attributes: Attributes) -> Usage:
    if _ANY_SHARE_KEYS.isdisjoint(attributes):
        return Usage(*tokens)
    shares = TokenShares(*(count(first(attributes, keys)) for keys in _SHARE_KEYS))
    return Usage(*tokens, shares, count(first(attributes, _TOTAL_KEYS)))


def usage_in_response(response: Any) -> Usage:
    """Reads usage from the raw response, which may survive when an SDK drops the count attributes."""
    for holder in _holders(mapping(response)):
        if fields := mapping(first(holder, ("usage", "usage_metadata", "usageMetadata", "token_usage"))):
            return provider_usage(fields)
    return Usage(0, 0)


def provider_usage(fields: dict[str, Any]) -> Usage:
    """The usage object of OpenAI, Anthropic, Bedrock, Gemini or LangChain."""
    spelled = {key.replace("_", "").lower(): value for key, value in fields.items()}
    for key in [key for key in spelled if key.endswith("details")]:
        spelled |= {name.replace("_", "").lower(): value for name, value in mapping(spelled[key]).items()}

    def read(*keys: str) -> int:
        return count(first(spelled, keys))

    # Anthropic and Bedrock count their caches apart, and Gemini its thoughts.
    hits, writes = read("cachereadinputtokens"), read("cachecreationinputtokens", "cachewriteinputtokens")
    thoughts = read("thoughtstokencount")
    return Usage(
        read("prompttokens", "prompttokencount") or read("inputtokens") + hits + writes,
        read("completiontokens", "outputtokens", "candidatestokencount") + thoughts,
        TokenShares(
            hits or read("cachedtokens", "cacheread", "cachedcontenttokencount"),
            writes or read("cachecreation"),
            thoughts or read("reasoningtokens", "reasoning"),
        ),
        read("totaltokens", "totaltokencount"),
    )


def stated_cost(attributes: Attributes) -> float | None:
    if _ANY_COST_KEYS.isdisjoint(attributes):
        return None
    if (total := amount(first(attributes, _COST_KEYS))) is not None:
        return total
    parts = [part for key in _PART_COST_KEYS if (part := amount(attributes.get(key))) is not None]
    return sum(parts) if parts else None


def _holders(response: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield response
    yield mapping(response.get("llm_output"))
    batches = response.get("generations")
    for generation in mappings(batches[0]) if isinstance(batches, list) and batches else ():
        message = mapping(generation.get("message"))
        yield mapping(first(message, ("kwargs", "data"))) or message
