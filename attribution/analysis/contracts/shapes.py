"""Converts a document to the contract's types, collecting every fault instead of stopping at the first."""

import functools
from contextlib import suppress
from datetime import UTC, datetime
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
from dateutil import parser as dates

from attribution.analysis.contracts.problems import MAX_PROBLEMS, Fault, Path, not_among, shown, suggestion

_EXPECTED = {str: "text", bool: "true or false", dict: "a mapping of keys to values"}
_YEARS = range(1970, 2200)


class Shaper:
    def __init__(self, spellings: dict[Path, str]) -> None:
        self.faults: list[Fault] = []
        self._spellings = spellings

    def shape(self, value: Any, expected: Any, path: Path) -> Any:
        """The converted value, which is valid only if no fault was added."""
        origin, arguments = get_origin(expected), get_args(expected)
        if expected is Any or len(self.faults) >= MAX_PROBLEMS:
            return value
        if origin in (Union, UnionType):
            options = [option for option in arguments if option is not NoneType]
            return self.shape(value, options[0], path) if len(options) == 1 else self._action(value, options, path)
        if origin is list:
            # One entry needs no list around it.
            if not isinstance(value, list):
                return [self.shape(value, arguments[0], path)]
            return [self.shape(inner, arguments[0], (*path, index)) for index, inner in enumerate(value)]
        if origin is dict and arguments[1] is not Any and isinstance(value, dict):
            return {key: self.shape(inner, arguments[1], (*path, key)) for key, inner in value.items()}
        if origin is Literal:
            return self.choice(value, arguments, path)
        if expected is datetime:
            return self._time(value, path)
        if isinstance(expected, type) and issubclass(expected, msgspec.Struct):
            return self._part(value, expected, path)
        return self._plain(value, expected, path)

    def choice(self, value: Any, choices: tuple[str, ...], path: Path) -> str | None:
        word = value.strip().lower() if isinstance(value, str) else None
        if word in choices:
            return word
        self.faults.append(
            (path, f"Is required: one of {', '.join(choices)}." if value is None else not_among(value, choices))
        )
        return None

    def _part(self, value: Any, part: type[msgspec.Struct], path: Path) -> Any:
        fields, before = _fields(part), len(self.faults)
        if not isinstance(value, dict):
            self.faults.append((path, f"Must be a mapping with keys such as {next(iter(fields))}, not {shown(value)}."))
            return None
        shaped, hints = {}, ""
        for key, inner in value.items():
            if key not in fields and len(self.faults) < MAX_PROBLEMS:
                hints += (hint := suggestion(key, fields))
                self.faults.append(
                    ((*path, key), f"Unknown key.{hint or ' The keys here are ' + ', '.join(fields) + '.'}")
                )
            elif key in fields and inner is not None:
                shaped[key] = self.shape(inner, fields[key].type, (*path, key))
        missing = [name for name, field in fields.items() if field.required and name not in shaped]
        self.faults += [((*path, name), "Is required.") for name in missing if f'"{name}"' not in hints]
        return part(**shaped) if len(self.faults) == before and not missing else None

    def _action(self, value: Any, options: list[Any], path: Path) -> Any:
        keys = dict(value) if isinstance(value, dict) else {"action": value}
        by_action = {option.__struct_config__.tag: option for option in options}
        action = self.choice(keys.pop("action", None), tuple(by_action), (*path, "action"))
        return self._part(keys, by_action[action], path) if action else None

    def _time(self, value: Any, path: Path) -> datetime | None:
        with suppress(ValueError, OverflowError):
            moment = _unambiguous_time(str(value).strip()[:100])
            if moment.year in _YEARS:
                return moment.astimezone(UTC)
        self.faults.append((path, f"Must be a time such as 2026-11-30 or 2026-11-30T09:00:00Z, not {shown(value)}."))
        return None

    def _plain(self, value: Any, expected: Any, path: Path) -> Any:
        base, meta = get_args(expected) if get_origin(expected) is Annotated else (expected, None)
        given = value
        if base is str and type(value) in (int, float):
            given = self._spellings.get(path, str(value))
        elif isinstance(value, str):
            given = {"yes": True, "no": False}.get(value.lower(), value) if base is bool else value.strip()
        try:
            return msgspec.convert(given, expected, strict=False)
        except msgspec.ValidationError:
            wanted = meta.description if meta else _EXPECTED[get_origin(base) or base]
            self.faults.append((path, f"Must be {wanted}, not {shown(value)}."))
            return None


def _unambiguous_time(text: str) -> datetime:
    """Raises ValueError where the day and month could be swapped, a part is missing, or the zone is only a name."""
    readings = {
        dates.parse(text, default=default, dayfirst=dayfirst and not text[:4].isdecimal(), tzinfos=_zone)
        for dayfirst, default in ((False, datetime(2001, 1, 1, tzinfo=UTC)), (True, datetime(2002, 2, 2, tzinfo=UTC)))
    }
    [reading] = readings
    return reading


def _zone(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise ValueError(name)
    return offset or 0


@functools.cache
def _fields(part: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(part)}
