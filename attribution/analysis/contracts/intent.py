"""Reads an intent stack, whose layers may carry any keys."""

from typing import Any

from attribution.analysis.contracts.contract import LAYERS, VERSION_KEYS, Count, Label, Milliseconds, budget_of
from attribution.analysis.contracts.problems import Path, shown, suggestion
from attribution.analysis.contracts.shapes import Shaper

_NOT_A_LIMIT = {"priority", "priority_layer", *VERSION_KEYS}


def read_intent(contract: dict[str, Any], path: Path, shaper: Shaper) -> dict[str, Any]:
    """The contract with its stack as a list of layers, and the versions that the stack carries at its top level."""
    stack, where = contract.get("intent_stack") or [], (*path, "intent_stack")
    carriers: list[tuple[Path, Any]] = []
    if isinstance(stack, dict) and "layer" not in stack:
        known = ("layers", *VERSION_KEYS)
        shaper.faults += [
            ((*where, key), f"Unknown key.{suggestion(key, known)} A stack is a list of layers, or has it in layers.")
            for key in stack
            if key not in known
        ]
        carriers.append((where, stack))
        stack, where = stack.get("layers") or [], (*where, "layers")
    entries = [((*where, index), entry) for index, entry in enumerate(stack if isinstance(stack, list) else [stack])]
    layers = [_layer(entry, at, shaper) for at, entry in entries if not _holds_only_versions(entry)]
    versions = {
        key: shaper.shape(carrier[key], Label, (*at, key))
        for at, carrier in carriers + entries
        for key in VERSION_KEYS
        if isinstance(carrier, dict) and carrier.get(key) is not None and contract.get(key) is None
    }
    return contract | versions | {"intent_stack": layers}


def _holds_only_versions(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.keys() <= set(VERSION_KEYS)


def _layer(entry: Any, path: Path, shaper: Shaper) -> dict[str, Any]:
    if not isinstance(entry, dict):
        shaper.faults.append((path, f"Must be a mapping with layer and value, not {shown(entry)}."))
        return {}
    layer = entry | {"layer": shaper.choice(entry.get("layer"), LAYERS, (*path, "layer"))}
    if budget := budget_of(layer):
        name, key = budget
        numbers = [value for other, value in layer.items() if type(value) is int and other not in _NOT_A_LIMIT]
        # A count has no unit to get wrong, so accept the layer's only number under any key.
        limit = layer.get(key, numbers[0] if len(numbers) == 1 and name != "latency_ms" else None)
        if limit is None:
            shaper.faults.append(((*path, key), f"Is required in a {layer['type']}."))
        elif (shaped := shaper.shape(limit, Milliseconds if name == "latency_ms" else Count, (*path, key))) is not None:
            layer[key] = int(shaped) if shaped == int(shaped) else shaped
    return layer
