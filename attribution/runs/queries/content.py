"""Finds the traces whose records hold some words, or an attribute's value."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from attribution.analysis.text.spellings import SPACED_NUMBER, Number, typed_number
from attribution.trace_store import clickhouse, has_rows, of_project
from ingest.masking.masker import MASK
from ingest.store.passages import KEYS_OF_RECORD

MAX_TERMS = 16
TERM = re.compile(rf'["“]([^"”]+)["”]|({SPACED_NUMBER}|[^\s"“”]+)')
# The text index holds runs of ASCII letters and digits, and each other character by itself.
INDEXED = re.compile(r"[0-9A-Za-z]|[^\x00-\x7f]")
BEFORE_A_COMMA = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+")  # 1.420 may be the start of 1.420,50.
# The attributes in which tracing libraries record an application's metadata and tags.
METADATA_PREFIXES = (
    *("metadata.", "ai.telemetry.metadata.", "ai.settings.context.", "langsmith.metadata.", "mastra.metadata."),
    *("langfuse.trace.metadata.", "langfuse.observation.metadata.", "mlflow.traceTag."),
    "traceloop.association.properties.",
)
TAG_KEYS = ("tag.tags", "langfuse.trace.tags", "langsmith.span.tags", "mastra.tags", "ai.telemetry.metadata.tags")
SINCE = "minute >= toStartOfMinute({since:DateTime64(9)})"


def terms_of(search: str) -> list[tuple[str, bool]]:
    """Each word or phrase, and whether it was quoted."""
    return [(phrase.strip(), True) if phrase else (word, False) for phrase, word in TERM.findall(search)]


def spellings_of(term: str) -> set[str]:
    """The index folds only ASCII case, and JSON inside an attribute often escapes all other characters."""
    cases = {term} if term.isascii() else {term, term.lower(), term.upper(), term.title()}
    return {text for cased in cases for text in (cased, json.dumps(cased)[1:-1])}


def traces_with_text(searches: Sequence[str], parameters: dict[str, Any], minutes: str) -> str:
    """SQL for the traces in which one record holds every term of one search, in any letter case.

    `minutes` is a subquery that gives the minutes to search.
    """
    tests = [_tests_of(search, parameters) for search in searches]
    traces = _traces(f"minute IN ({minutes})")
    found = [f"{traces} AND ({' OR '.join(' AND '.join(terms) or 'true' for terms in tests)})"]
    if any(tests) and (hours := _hours_with_any(chain(*tests), parameters, minutes)):
        parameters["passage_hours"] = hours
        found += [f"{traces} AND {_with_passages(terms)}" for terms in tests if terms]
    return " UNION ALL ".join(found)


def _tests_of(search: str, parameters: dict[str, Any]) -> list[str]:
    """Each test is slow to plan, so the terms past MAX_TERMS share one that asks only for their words."""
    terms = terms_of(search)
    tests = [_holds(term, quoted, parameters) for term, quoted in terms[:MAX_TERMS]]
    if rest := " ".join(term for term, _ in terms[MAX_TERMS:]):
        tests.append(f"({' OR '.join(_has_tokens(_in_json(text), parameters) for text in sorted(spellings_of(rest)))})")
    return tests


def _hours_with_any(terms: Iterable[str], parameters: dict[str, Any], minutes: str) -> list[int]:
    """The hours in which a passage holds any term. As a subquery, this would be planned again for each term."""
    if not has_rows(parameters["project"], "passages"):
        return []
    passages = of_project("passages", f"hour IN (SELECT toStartOfHour(minute, 'UTC') FROM ({minutes}))")
    rows = clickhouse().rows(f"SELECT DISTINCT toUInt32(hour) FROM {passages} AND ({' OR '.join(terms)})", parameters)
    return [hour for (hour,) in rows]


def _with_passages(terms: list[str]) -> str:
    """The condition for a record with a long prompt: each term may be in the record or in one of its passages."""
    hours = "{passage_hours:Array(DateTime)}"
    passages = of_project("passages", f"hour IN {hours}")
    tests = [f"arrayExists(key -> key IN (SELECT key FROM {passages} AND {term}), {KEYS_OF_RECORD})" for term in terms]
    if len(terms) > 1:
        tests = [f"({named} OR {term})" for named, term in zip(tests, terms, strict=True)]
    return " AND ".join([f"toStartOfHour(minute) IN {hours}", "passage_bytes > 0", *tests])


def traces_with_attribute(pair: str, parameters: dict[str, Any], when: str = SINCE) -> str:
    """`pair` is key=value, or a key alone for any value. It may be on a span, an event or the resource."""
    key, has_value, value = pair.partition("=")
    test = _has_attribute(key, value if has_value else None, parameters)
    texts = sorted({value, json.dumps(value)[1:-1]})
    indexed = " OR ".join(_has_tokens(_in_json(f"{key} {text}"), parameters) for text in texts)
    return f"""{_traces(when)} AND ({indexed}) AND {test % "attributes"}
        UNION ALL {_traces(when)} AND {test % "resource"}"""


def traces_with_label(pair: str, parameters: dict[str, Any], when: str = SINCE) -> str:
    """Like `traces_with_attribute`, but also looks in the metadata and tags that tracing libraries record."""
    key, has_value, value = pair.partition("=")
    name = key.removeprefix("metadata.")
    tags = [value] if has_value and key in (*TAG_KEYS, "tag", "tags") else [f"{key}={value}", f"{key}:{value}"]
    tags, keys = tags if has_value else [key], [key, *(prefix + name for prefix in METADATA_PREFIXES)]
    metadata = "if(startsWith(raw, '{'), raw, JSONExtractString(raw))"
    paths = [", ".join(_bind(step, parameters) for step in path) for path in ([name], name.split(".", MAX_TERMS))]
    found = [f"JSONExtractRaw({metadata}, {path})" for path in paths]
    if has_value:
        holds = f"hasAny(arrayPushBack(JSONExtractArrayRaw(%s), %s), {_bind_all(_as_stored(value), parameters)})"
    else:
        holds = "notEmpty(concat(%s, %s))"
    listed = """multiIf(startsWith(raw, '['), JSONExtract(raw, 'Array(String)'),
        startsWith(raw, '"['), JSONExtract(JSONExtractString(raw), 'Array(String)'),
        splitByString(', ', JSONExtractString(raw)))"""
    tagged = _bind_all(tags, parameters)
    test = f"""arrayExists((key, raw) -> multiIf(
        has({_bind_all(TAG_KEYS, parameters)}, key) AND hasAny({listed}, {tagged}), true,
        key = 'metadata' AND ({" OR ".join(holds % (raw, raw) for raw in found)}), true,
        has({_bind_all(keys, parameters)}, key) AND {holds % ("raw", "raw")}
    ), (JSONExtractKeysAndValuesRaw(attributes) AS pairs).1, pairs.2)"""
    words = {
        _in_json(f"{named} {text}")
        for named in (name.replace(".", " "), name, *keys)
        for text in (value, json.dumps(value)[1:-1])
    }
    indexed = " OR ".join(_has_tokens(text, parameters) for text in sorted(words.union(map(_in_json, tags))))
    plain = _has_attribute(key, value if has_value else None, parameters)
    return f"""{_traces(when)} AND ({indexed}) AND if({plain % "attributes"}, true, {test})
        UNION ALL {_traces(when)} AND {plain % "resource"}"""


def _has_attribute(key: str, value: str | None, parameters: dict[str, Any]) -> str:
    """A condition in which `%s` stands for the column."""
    if value is None:
        return f"JSONHas(%s, {_bind(key, parameters)})"
    return f"has({_bind_all(_as_stored(value), parameters)}, JSONExtractRaw(%s, {_bind(key, parameters)}))"


def _as_stored(value: str) -> list[str]:
    """The raw JSON that a typed value may be. Some libraries encode every value, so a text gets quoted twice."""
    once = json.dumps(value, ensure_ascii=False)
    return [value or once, once, json.dumps(once, ensure_ascii=False), json.dumps(json.dumps(value))]


def _traces(when: str) -> str:
    return f"SELECT trace_id FROM {of_project('records', when)}"


def _holds(term: str, quoted: bool, parameters: dict[str, Any]) -> str:
    if not quoted and (number := typed_number(term)):
        # "404 500" may as well be two words.
        apart = f" OR {_has_tokens(term, parameters)}" if " " in term else ""
        return f"({_holds_number(number, parameters)}{apart})"
    if MASK.fullmatch(term) or (term.isascii() and not quoted and term.replace(".", "").isalnum()):
        return _has_tokens(term, parameters)
    tests = (
        f"{_has_tokens(text, parameters)} AND positionCaseInsensitive(content, {_bind(text, parameters)}) > 0"
        for text in sorted(map(_in_json, spellings_of(term)))
    )
    return f"({' OR '.join(tests)})"


def _holds_number(number: Number, parameters: dict[str, Any]) -> str:
    """The index splits a number at commas and spaces, so only spellings with those need the slower regex."""
    pieces = {tuple(re.split("[, ]", text)) for text in number.spellings}
    alone = sorted(tokens[0] for tokens in pieces if len(tokens) == 1 and not BEFORE_A_COMMA.fullmatch(tokens[0]))
    whole = [] if number.negative else alone
    tests = [_has_any(whole, parameters)] if whole else []
    split = [tokens for tokens in pieces if tokens[:-1] not in pieces and not set(tokens) & {*whole}]
    if split:
        # Each test takes a millisecond to plan, so a dozen spellings share two.
        shared = [_has_any(sorted(set(side)), parameters) for side in zip(*map(_telling_pair, split), strict=True)]
        tests.append(" AND ".join([*shared, f"match(content, {_bind(number.pattern, parameters)})"]))
    return " OR ".join(tests)


def _telling_pair(tokens: tuple[str, ...]) -> tuple[str, str]:
    """The token with a number's last whole digits, and one other: 420 and 1 for 1 420,5."""
    main = next((token for token in reversed(tokens) if len(token) >= 3), tokens[0])
    return main, next((token for token in tokens if token != main), main)


def _has_any(tokens: Sequence[str], parameters: dict[str, Any]) -> str:
    return f"hasAnyTokens(content, {_bind_all(tokens, parameters)})"


def _has_tokens(text: str, parameters: dict[str, Any]) -> str:
    return f"hasAllTokens(content, {_bind(text, parameters)})" if INDEXED.search(text) else "true"


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _bind(text: str, parameters: dict[str, Any]) -> str:
    name = f"text{len(parameters)}"
    parameters[name] = text
    return f"{{{name}:String}}"


def _bind_all(texts: Sequence[str], parameters: dict[str, Any]) -> str:
    name = f"texts{len(parameters)}"
    parameters[name] = list(texts)
    return f"{{{name}:Array(String)}}"
