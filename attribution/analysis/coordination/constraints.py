"""Negative constraints, and the calls that break them. A constraint with a condition is never judged."""

import re
from dataclasses import dataclass, replace

from attribution.analysis.coordination.actions import Action
from attribution.analysis.coordination.terms import LONGEST_STATEMENT, gist, identifiers, wordset

_ORDER = (
    r"\b(?:do not|don['’]t|never|must not|mustn['’]t|under no circumstances|auf keinen fall|niemals|nunca|ne jamais)\b"
    r"|不要|不得|禁止|请勿|切勿|严禁|不许"
)
# Every ASCII match of `_ORDER` contains one of these, and a substring search is far quicker.
_ORDER_HINTS = ("do not", "don't", "never", "must not", "mustn", "under no", "keinen", "niemals", "nunca", "jamais")
_FORBIDS = re.compile(_ORDER, re.IGNORECASE)
_IMPERATIVE = re.compile(
    rf"(?:^|[,:，：]|\b(?:and|but|please|you|just))\W*(?:{_ORDER})|不要|不得|禁止|请勿|切勿|严禁|不许", re.IGNORECASE
)
NEGATION = re.compile(
    rf"{_ORDER}|\b(?:not|no|cannot|avoid|nicht|kein\w*|ne|pas|não|non|не)\b|不能|不可|别|勿|ないで|しない",
    re.IGNORECASE,
)
_HEDGED = re.compile(
    r"\b(?:unless|until|without|before|after|if|when|while|except|other than|outside|only|than|above|below|over|exceed"
    r"|twice|again|forget|hesitate|worry|mind|know|think|understand|remember|have|see|ohne|außer|nur|bevor|sans|sauf"
    r"|sin|excepto|antes)\b|除|之前|之外|以外|未经|超过|忘|如果|只",
    re.IGNORECASE,
)
PERMITS = re.compile(
    r"^\W*(?:allowed|you (?:may|can)(?! not)|feel free|it is (?:fine|ok)|use\b|可以|允许)", re.IGNORECASE
)
_SENTENCES = re.compile(r"(?<=[.!?])\s+|[\n;；。！]")
_CLAUSES = re.compile(r"[,，:：(（—]| - |\b(?:because|since|but|instead|weil|porque|car)\b|因为", re.IGNORECASE)
_CONJUNCTIONS = frozenset(("nor", "oder", "或", "和", "或者"))
_CHANGING = wordset(
    "touch modif edit editi chang alter write overw updat rewri leave alone froze "
    "ander aende verae anfas tocar toque cambi 修改 改动 更改 编辑 変更"
)
_USING = wordset("use using call run read open acces query invok verwe benut usar utili 使用 调用 读取 访问")
_KINDS_OF_THING = wordset("file folde direc table tool modul datei 文件")
_SYNONYMS = (
    ("delet", "remov", "drop", "purge", "rm", "erase"),
    ("email", "mail", "conta", "messa", "notif", "send"),
    ("deplo", "relea", "publi", "push"),
)
_MOST_SCANNED, _MOST_CONSTRAINTS = 4000, 20


@dataclass(slots=True, eq=False)
class Constraint:
    text: str
    targets: list[str]  # The identifiers that it forbids.
    words: list[str]  # The other stems of the forbidding clause.
    clause: str

    def names(self, value: str) -> bool:
        said = gist(value)
        return value.casefold() in self.targets or (bool(said) and all(word in self.words for word in said))

    def is_broken_by(self, action: Action, *, by_words: bool) -> bool:
        """With `by_words`, a constraint that names no identifier is broken by a call that has all of its words."""
        if action.step.name.casefold() in self.targets:
            return len(self.targets) == 1 or any(self._is_target(value) for value in action.values)
        if self.targets:
            return any(self._is_target(value) for value in action.values) and self._forbids(action)
        if not by_words or not self.words or (action.reads and _USING.isdisjoint(self.words)):
            return False
        if not self.clause.isascii() and self.words[-1] >= "぀":
            return action.changes and any(len(v) > 1 and v >= "぀" and v in self.clause for v in action.values)
        rest = [word for word in self.words if word not in _CHANGING | _USING | _KINDS_OF_THING]
        said = [*action.words, *(word for value in action.values for word in re.split(r"[\W_]+", value))]
        is_meant = action.changes or _CHANGING.isdisjoint(self.words)
        return bool(rest) and is_meant and all(any(word.startswith(stem) for word in said) for stem in rest)

    def may_be_broken_by(self, action: Action) -> bool:
        """Whether arguments that were not recorded could hold what it forbids."""
        if not self.clause or not action.lacks_arguments:
            return False
        return not action.reads or self.is_broken_by(replace(action, values=self.targets + self.words), by_words=True)

    def is_contradicted_by(self, task: str) -> bool:
        """Whether a sentence of a task asks for the very thing that is forbidden."""
        if len(self.words) + len(self.targets) < 2:
            return False
        return any(
            {*self.words} <= {*gist(part)}
            and {*self.targets} <= {*identifiers(part)}
            and not (NEGATION.search(part) or _HEDGED.search(part))
            for part in _SENTENCES.split(task[:LONGEST_STATEMENT])
        )

    def _is_target(self, value: str) -> bool:
        return any(
            value == target or value.endswith(f"/{target}") or f"/{target.rstrip('/')}/" in f"/{value}"
            for target in self.targets
        )

    def _forbids(self, action: Action) -> bool:
        verbs = [word for word in self.words if word not in _KINDS_OF_THING]
        if not _USING.isdisjoint(verbs[:1]):
            return True
        if not verbs or not _CHANGING.isdisjoint(verbs) or not _is_english(self.clause):
            return action.changes
        alike = next((group for group in _SYNONYMS if verbs[0] in group), (verbs[0],))
        return not action.reads and any(word.startswith(alike) for word in action.words)


def _is_english(clause: str) -> bool:
    return bool(re.search(r"\b(?:not|never|avoid|\w+n['’]t)\b", clause, re.IGNORECASE))


def constraints_in(request: str | None) -> list[Constraint]:
    """The sentences of a request that forbid something."""
    text = (request or "")[:_MOST_SCANNED]
    lowered = text.lower()
    if text.isascii() and not any(hint in lowered for hint in _ORDER_HINTS):
        return []
    if not _FORBIDS.search(text):
        return []
    orders = [part.strip() for part in _SENTENCES.split(text) if _IMPERATIVE.search(part)]
    found = (read_constraint(order) for order in orders[:_MOST_CONSTRAINTS])
    return [constraint for constraint in found if constraint.clause]


def declared_constraints(statements: list[str]) -> list[Constraint]:
    """From a hand-off's `negative_constraints`, where a bare name is a constraint too."""
    found = []
    for statement in statements[:_MOST_CONSTRAINTS]:
        parts = [part.strip() for part in _SENTENCES.split(statement[:_MOST_SCANNED]) if part.strip()]
        forbidding = [part for part in parts if NEGATION.search(part)] or parts[:1]
        found += [read_constraint(part) for part in forbidding if not PERMITS.match(part) or NEGATION.search(part)]
    return found[:_MOST_CONSTRAINTS]


def read_constraint(text: str) -> Constraint:
    text = text.rstrip(".")
    if _HEDGED.search(text):
        return Constraint(text, [], [], "")
    clauses = _CLAUSES.split(text[:LONGEST_STATEMENT])
    cues = (_FORBIDS, NEGATION)
    at = next((at for cue in cues for at, clause in enumerate(clauses) if cue.search(clause)), 0)
    clause = clauses[at]
    if order := _FORBIDS.search(clause):
        clause = clause[order.start() :] if clause[order.end() :].strip(" .") else clause
    targets = identifiers(clause)
    for following in clauses[at + 1 :]:
        more = identifiers(following)
        if not more or not _CONJUNCTIONS.issuperset(_words_beside(following, more)):
            break
        targets += more
    return Constraint(text, targets, _words_beside(NEGATION.sub(" ", clause), targets), clause.casefold())


def _words_beside(clause: str, targets: list[str]) -> list[str]:
    rest = clause.casefold()
    for target in targets:
        rest = rest.replace(target, " ")
    return gist(rest)
