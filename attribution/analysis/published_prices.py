"""Providers' list prices, from the table inside the genai-prices package. Nothing is fetched."""

from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING

from attribution.analysis.rules import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, TieredPrices

# A price changes at midnight, or for off-peak hours that begin on the half hour.
_PERIOD_SECONDS = 1800
_MAX_NAME_LENGTH = 200
# These serve open models on the user's own machines, under names that a vendor also sells.
_SELF_HOSTED = ("ollama", "vllm", "lmstudio", "lm_studio", "llama_cpp", "llamacpp")
# The table finds most vendors by a model's name alone. These are tried for the rest.
_USUAL_VENDORS = ("aws", "openai", "perplexity")
_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "output_reasoning_mtok")


def published_price(model: str, provider: str, time_ns: int, input_tokens: int) -> Price | None:
    """At the time of a call, and for a prompt of its size."""
    if not model or len(model) > _MAX_NAME_LENGTH:
        return None
    for above, price in _tiers(model, provider[:_MAX_NAME_LENGTH], time_ns // 10**9 // _PERIOD_SECONDS):
        if input_tokens > above:
            return price
    return None


@lru_cache(maxsize=4096)
def _tiers(model: str, provider: str, period: int) -> list[tuple[int, Price]]:
    """Each price with the prompt size that it begins above, largest first. The package's own sums take 75 µs a call."""
    if (listed := _listed(model, provider.lower())) is None:
        return []
    prices = listed.get_prices(datetime.fromtimestamp(period * _PERIOD_SECONDS, UTC))
    rates = [getattr(prices, name) for name in _RATES]
    if rates[0] is None:
        return []
    tiers = []
    for above in sorted({-1, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))}, reverse=True):
        given, made, *shares = (_rate(rate, above) for rate in rates)
        tiers.append((above, Price(given or 0, made or 0, *shares)))
    return tiers


def _rate(rate: "Decimal | TieredPrices | None", above: int) -> float | None:
    if rate is None or isinstance(rate, Decimal):
        return None if rate is None else float(rate)
    return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= above), rate.base))


@lru_cache(maxsize=1024)
def _listed(model: str, provider: str) -> "ModelInfo | None":
    # Its table takes a sixth of a second and 30 MB to load, which most commands can do without.
    from genai_prices import Usage, calc_price

    if provider.startswith(_SELF_HOSTED) or model.startswith(_SELF_HOSTED):
        return None
    route, _, bare = model.rpartition("/")
    named = [(model, provider), (bare, provider), (bare, route.partition("/")[0])]
    attempts = [*(pair for pair in named if pair[1]), (bare, None), *((bare, vendor) for vendor in _USUAL_VENDORS)]
    for name, vendor in attempts:
        with suppress(LookupError):
            return calc_price(Usage(), name, provider_id=vendor).model
    return None
