"""YAML or JSON text as JSON values that remember their lines.

Values are built from the parser's events, so that limits apply while reading. Plain scalars follow YAML 1.2:
`no` and `2026-11-01` stay text.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import yaml

from attribution.analysis.contracts.problems import ContractError, Path, Problem, dotted
from ingest.json_text import NOT_JSON, from_json
from ingest.values import storable

MAX_BYTES = 2**20
MAX_VALUES = 100_000
MAX_DEPTH = 40

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
# Matches an escaped backslash (kept), an escaped surrogate pair, or a character that YAML would misread.
_NOT_YAML = re.compile(r"(\\\\)|(?i:\\ud[89ab]..\\u....)|[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_HINTS = {
    r"^ *\t(?![\t\"\]}])": "Indent with spaces, not tabs.",
    "^```": "Remove the Markdown fence.",
    "\xa0": "Replace the no-break space with a plain one.",
    r"^\s*//": "Comments start with #.",
}
_TEXT_TAG = "tag:yaml.org,2002:str"


@dataclass(slots=True)
class Document:
    value: Any = None
    lines: dict[Path, int] = field(default_factory=dict)
    # Numbers as they were typed: the version 1.10 is not 1.1.
    spellings: dict[Path, str] = field(default_factory=dict)

    def line_of(self, path: Path) -> int | None:
        """The line of the value or, where it is absent, of what should hold it."""
        return next((self.lines[path[:end]] for end in range(len(path), -1, -1) if path[:end] in self.lines), None)


def read_documents(content: str | bytes, source: str) -> list[Document]:
    if len(content) > MAX_BYTES:
        raise ContractError([Problem("This is larger than 1 MiB. Split it.", source=source)])
    try:
        text = storable(content) if isinstance(content, str) else content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ContractError([Problem("This is not UTF-8 text. Save it as UTF-8.", source=source)]) from None
    try:
        return list(_Builder(_as_yaml(text), source).documents())
    except yaml.YAMLError as error:
        raise ContractError([_syntax_problem(error, text, source)]) from None


def _as_yaml(text: str) -> str:
    """JSON is YAML, but for tabs and the way that some characters are written."""
    try:
        from_json(text)
    except NOT_JSON:
        return text
    return _NOT_YAML.sub(_escaped, text.replace("\t", " "))


def _escaped(match: re.Match[str]) -> str:
    character = from_json(f'"{match[0]}"')
    return match[1] or f"\\U{ord(character):08x}"


def _syntax_problem(error: yaml.YAMLError, text: str, source: str) -> Problem:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return Problem("This is not YAML or JSON: it holds control characters.", source=source)
    lines, mark = text.splitlines(), error.problem_mark
    line = min(mark.line + 1, len(lines))
    began = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
    nearby = "\n".join(lines[max(line - 2, 0) : line])
    hint = next((f" {hint}" for sign, hint in _HINTS.items() if re.search(sign, nearby, re.MULTILINE)), "")
    return Problem(f"This is not YAML or JSON: {error.problem}{began}.{hint}", line=line, source=source)


class _Builder:
    def __init__(self, text: str, source: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, yaml.CSafeLoader)
        self._source = source
        self._document = Document()
        self._anchors: dict[str, Any] = {}
        self._values = self._characters = 0

    def documents(self) -> Iterator[Document]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._document = Document()
                self._document.value = self._value(next(self._events), ())
                yield self._document

    def _value(self, event: Any, path: Path) -> Any:
        self._document.lines.setdefault(path, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                self._refuse(path, f"*{event.anchor} names no earlier anchor. Quote text that starts with *.")
            return self._copy(self._anchors[event.anchor], path)
        self._count(path, getattr(event, "value", ""))
        if event.tag not in (None, _TEXT_TAG):
            self._refuse(path, "YAML tags are not supported. Quote text that starts with !.")
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, path)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(inner, (*path, index)) for index, inner in enumerate(self._children())]
        else:
            value = self._mapping(path)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, path: Path) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merges = False
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                self._refuse(path, "A key must be text.")
            inner = (*path, storable(key.value))
            self._count(inner, key.value)
            merges |= key.value == "<<" and not key.style
            self._document.lines[inner] = key.start_mark.line + 1  # type: ignore[union-attr]
            if inner[-1] in mapping:
                self._refuse(inner, "This key is given twice.")
            mapping[storable(key.value)] = self._value(next(self._events), inner)
        merged = mapping.pop("<<") if merges else []
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                self._refuse((*path, "<<"), "Only mappings can be merged.")
            mapping |= {key: value for key, value in defaults.items() if key not in mapping}
        return mapping

    def _scalar(self, event: yaml.ScalarEvent, path: Path) -> Any:
        text = storable(event.value)
        if event.style or event.tag:
            return text
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if not _DECIMAL.fullmatch(text) or not math.isfinite(float(text)):
            return text
        self._document.spellings[path] = text
        return int(text) if _INTEGER.fullmatch(text) else float(text)

    def _copy(self, value: Any, path: Path) -> Any:
        """Expands an alias, counting its whole content against the limits."""
        self._count(path, value if isinstance(value, str) else "")
        if isinstance(value, dict):
            return {self._copy(key, path): self._copy(inner, (*path, key)) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._copy(inner, (*path, index)) for index, inner in enumerate(value)]
        return value

    def _count(self, path: Path, text: str) -> None:
        self._values += 1
        self._characters += len(text)
        if len(path) > MAX_DEPTH:
            self._refuse(path[:3], f"This is nested more than {MAX_DEPTH} levels deep.")
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            limits = f"{MAX_VALUES:,} values or {MAX_BYTES:,} characters"
            self._refuse(path[:3], f"With its aliases written out, the file holds more than {limits}.")

    def _refuse(self, path: Path, message: str) -> NoReturn:
        raise ContractError([Problem(message, dotted(path), self._document.line_of(path), self._source)])


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML quotes only what YAML 1.1 would misread. Our reader would also misread 1e3 and nULL.
        ambiguous = text.lower() in _WORDS or _DECIMAL.fullmatch(text) or "\x85" in text
        return self.represent_scalar(_TEXT_TAG, text, '"' if ambiguous else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def write_yaml(document: dict[str, Any]) -> str:
    """One key a line at the top, and short lists and mappings inline below it."""
    return "".join(
        yaml.dump(
            {key: value},
            Dumper=_Dumper,
            sort_keys=False,
            allow_unicode=True,
            width=64,
            default_flow_style=None if isinstance(value, dict | list) else False,
        )
        for key, value in document.items()
    )
