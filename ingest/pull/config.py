"""Pull sources come only from BACKTRAIL_SOURCES, so that only the operator picks hosts and projects."""

import os
import re
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta, Struct

Slug = Annotated[str, Meta(pattern=r"^[\w-]{1,50}$")]
Topics = list[Annotated[str, Meta(pattern=r"^[\w.-]+$")]]

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)}")
_SECRET_OPTION = re.compile(r"password|secret|passphrase|key\.pem|oauthbearer\.config")


class SourcesError(Exception):
    pass


class PullSource(Struct, tag_field="type", forbid_unknown_fields=True, kw_only=True):
    kind: ClassVar[str]  # A value of the sources app's `Source`.

    name: Slug
    project: Slug = "default"

    @property
    def secrets(self) -> list[str]:
        raise NotImplementedError

    def without_secrets(self, text: str) -> str:
        for secret in filter(None, self.secrets):
            text = text.replace(secret, "…")
        return text

    def __repr__(self) -> str:
        return f"<source {self.name}>"


class KafkaSource(PullSource, tag="kafka", kw_only=True):
    kind: ClassVar[str] = "kafka"

    brokers: Annotated[list[str], Meta(min_length=1)]
    traces: Topics = []
    logs: Topics = []
    violations: Topics = []
    group: str = ""
    options: dict[str, str] = {}

    def __post_init__(self) -> None:
        if not self.topics or len(set(self.topics)) < len(self.topics):
            raise ValueError("List at least one topic, and each only once, under traces, logs or violations")

    @property
    def topics(self) -> list[str]:
        return self.traces + self.logs + self.violations

    @property
    def secrets(self) -> list[str]:
        return [value for name, value in self.options.items() if _SECRET_OPTION.search(name)]


class TableSource(PullSource, tag="clickhouse", kw_only=True):
    kind: ClassVar[str] = "table"

    url: str
    user: str = "default"
    password: str = ""
    table: Annotated[str, Meta(pattern=r"^([\w-]+\.)?[\w-]+$")] = "otel_traces"
    where: str = "true"
    ca_file: str | None = None
    backfill_days: Annotated[float, Meta(ge=0, le=3650)] = 7
    late_hours: Annotated[float, Meta(ge=1, le=168)] = 24

    def __post_init__(self) -> None:
        if not re.fullmatch(r"https?://[^/@?\s]+/?", self.url):
            raise ValueError("url must be http(s)://HOST:PORT; the user, password and table have fields of their own")

    @property
    def secrets(self) -> list[str]:
        return [self.password]


def read_sources(text: str) -> list[KafkaSource | TableSource]:
    """Error messages never quote a value, since it could be a password."""
    if not text:
        return []
    import yaml  # Most processes have no sources, and start sooner without it.

    try:
        # Every value is read as text, so that a password such as 0123 or "no" stays as it was typed.
        document = _with_variables(yaml.load(text, yaml.BaseLoader) or [])
        sources = msgspec.convert(document, list[KafkaSource | TableSource], strict=False)
    except yaml.YAMLError as error:
        line = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise SourcesError(f"BACKTRAIL_SOURCES is not valid YAML{line}.") from None
    except msgspec.ValidationError as error:
        raise SourcesError(f"BACKTRAIL_SOURCES must be a list of sources. {error}.") from None
    if len({source.name for source in sources}) < len(sources):
        raise SourcesError("BACKTRAIL_SOURCES gives two sources the same name.")
    return sources


def _with_variables(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_variables(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_variables(item) for item in value]
    try:
        return _VARIABLE.sub(lambda variable: os.environ[variable[1]], value)
    except KeyError as error:
        raise SourcesError(f"BACKTRAIL_SOURCES names the variable {error.args[0]}, which is not set.") from None
