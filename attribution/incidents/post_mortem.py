"""A post-mortem draft in Markdown: the facts are filled in, and the judgement is left to people."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from attribution.incidents.episodes import Episode, earlier_episodes, headed_entries
from attribution.incidents.models import Incident
from attribution.incidents.queries.runs import Reach
from attribution.web.formats import count, duration

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)]")
QUESTIONS = ("Why it was possible", "What went well", "What went badly", "Actions")


def post_mortem(incident: Incident, reach: Reach) -> str:
    lines = [
        f"# Post-mortem: {_plain(incident.title)}",
        f"\n{_plain(incident.cause)}\n",
        "| | |\n|---|---|",
        *(f"| {name} | {value} |" for name, value in _facts(incident, reach) if value),
        *_change(incident),
        *_evidence(incident),
        "\n## Timeline (UTC)\n",
        f"- {_time(incident.first_seen_at)}: First seen.",
        *(
            f"- {_time(entry.at)}: {_plain(heading)}{entry.actor and ' by '}{_plain(entry.actor)}. "
            f"{_plain(entry.text)}".rstrip()
            for heading, entry in headed_entries(incident)
        ),
        *(f"\n## {question}\n\n_To be written._" for question in QUESTIONS),
    ]
    return "\n".join(lines) + "\n"


def _facts(incident: Incident, reach: Reach) -> Iterator[tuple[str, str]]:
    yield "Incident", f"<{incident.url}>"
    yield "State", incident.get_state_display()
    yield "Severity", incident.get_severity_display()
    yield "Environment", _plain(incident.environment)
    yield "Owner", _plain(incident.owner)
    episodes = earlier_episodes(incident)
    has_returned = any(episode.ending for episode in episodes)
    yield "Began", f"{_time(incident.first_seen_at if has_returned else incident.began_at)} UTC"
    yield "Came back", f"{_time(incident.began_at)} UTC" if has_returned else ""
    yield "Last seen", f"{_time(incident.last_seen_at)} UTC"
    if incident.has_runs:
        yield "Runs affected", count(incident.run_count)
        if incident.current_run_count != incident.run_count:
            yield f"Runs since it {'came back' if has_returned else 'began'}", count(incident.current_run_count)
        yield "Known bad results", count(incident.bad_count)
    yield "Users affected", count(reach.users) if reach.users else ""
    yield "Also broke", _plain(", ".join(worker for worker, _ in reach.downstream))
    every: list[Episode | Incident] = [*episodes, incident]
    yield "Time to acknowledge", _in_turn([each.time_to_acknowledge for each in every])
    yield "Time to resolve", _in_turn([each.time_to_resolve for each in every])
    yield "Fixed in", _plain(incident.fixed_in)


def _in_turn(times: list[timedelta | None]) -> str:
    """Gives one text for each time that the incident was open."""
    if all(time is None for time in times):
        return ""
    return ", then ".join("none" if time is None else duration(time) for time in times)


def _change(incident: Incident) -> Iterator[str]:
    if found := incident.explanation:
        yield f"\n## Suspect change\n\n{_plain(found.sentence)}"
        if found.change and found.change.rollback:
            target = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in found.change.rollback.items())
            yield f"\nRollback target: {_plain(target)}."


def _evidence(incident: Incident) -> Iterator[str]:
    if not (kept := incident.kept_runs.first()):
        return
    chain = kept.chain
    yield f"\n## A typical run\n\nRun `{kept.run_id}`: {_plain(chain['conclusion'])}\n"
    quotes = [("Request", chain["request"]), ("Decision", chain["decision"])]
    quotes += [(found["label"], found["quote"]) for root in chain["suspects"][:1] for found in root["evidence"]]
    for label, quote in (*quotes, ("Result", chain["result"])):
        if quote:
            yield f"- {_plain(label)}: {_plain(quote)}"


def _plain(text: str) -> str:
    """Escapes Markdown and joins lines, since the text is untrusted."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
