"""What a run's model calls cost: as their spans say, or else by the project's prices, or else by the published ones."""

import re
from dataclasses import replace

from attribution.analysis.model import Run, Step
from attribution.analysis.published_prices import published_price
from attribution.analysis.rules import Price

_SNAPSHOT = re.compile(r"[-@](?:\d{4}-\d\d-\d\d|\d{8}|latest)$")


def fill_costs(run: Run, prices: dict[str, Price]) -> None:
    by_model = {model.casefold(): price for model, price in prices.items()}
    for step in run.steps:
        if step.cost is None and (step.input_tokens or step.output_tokens) and (price := _price(step, by_model)):
            step.cost = _cost(step, price)


def _cost(step: Step, price: Price) -> float:
    read, written, reasoning = step.token_shares
    cost = step.input_tokens * price.input + step.output_tokens * price.output
    if read and price.cache_read is not None:
        cost += read * (price.cache_read - price.input)
    if written and price.cache_write is not None:
        cost += written * (price.cache_write - price.input)
    if reasoning and price.reasoning is not None:
        cost += reasoning * (price.reasoning - price.output)
    return max(cost, 0) / 1e6


def _price(step: Step, prices: dict[str, Price]) -> Price | None:
    model = step.name.casefold()
    own = _own_price(model, prices) if prices else None
    if own and not any(step.token_shares):
        return own
    published = published_price(model, step.provider, step.span.start_ns, step.input_tokens)
    return _with_published_discounts(own, published) if own and published else own or published


def _own_price(model: str, prices: dict[str, Price]) -> Price | None:
    """`openai/gpt-4o-2024-08-06` is priced as `gpt-4o`; `gpt-4o-mini` is another model."""
    bare = model.rpartition("/")[2]
    return prices.get(model) or prices.get(bare) or prices.get(_SNAPSHOT.sub("", bare))


def _with_published_discounts(own: Price, published: Price) -> Price:
    """A rate that the project left blank stands to its input or output rate as the published ones do."""

    def rate(stated: float | None, listed: float | None, own_base: float, listed_base: float) -> float | None:
        return stated if stated is not None or listed is None or not listed_base else listed * own_base / listed_base

    return replace(
        own,
        cache_read=rate(own.cache_read, published.cache_read, own.input, published.input),
        cache_write=rate(own.cache_write, published.cache_write, own.input, published.input),
        reasoning=rate(own.reasoning, published.reasoning, own.output, published.output),
    )
