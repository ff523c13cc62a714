"""`backtrail runs`: finds runs on a server."""

from itertools import islice
from typing import Any

import click
from rich.text import Text

from attribution.analysis.excerpts import excerpt
from attribution.analysis.findings import Verdict, ViolationType
from attribution.commands.chain_text import heading, plain
from attribution.commands.client import Client, pass_client
from attribution.commands.listing import json_option, limit_option, local_time, moment, print_list

_PAGE = 1000


@click.command()
@click.argument("words", nargs=-1)
@click.option("--since", type=moment, metavar="TIME", help="An age such as 24h, or a date or time.")
@click.option("--until", type=moment, metavar="TIME", help="Likewise.")
@click.option("--verdict", type=click.Choice([verdict.value for verdict in Verdict]))
@click.option("--outcome", type=click.Choice(["good", "bad"]), help="What a user or an evaluator said.")
@click.option("--violation", type=click.Choice(["any", *(kind.value for kind in ViolationType)]))
@click.option("--has", type=click.Choice(["errors", "human", "success", "unknown"]))
@click.option("--env", help="The environment.")
@click.option("--workflow", help="The workflow's name.")
@click.option("--worker", "--agent", help="An agent that took a turn.")
@click.option("--root", help="The agent that the run is attributed to.")
@click.option("--conversation", help="The conversation id.")
@click.option("--user", help="The user id.")
@click.option("--contract", help="A contract that applied to the run.")
@click.option("--version", help="Such as model_version=m2.")
@click.option("--flag", help="A kind of flag, or `any`.")
@click.option("--attribute", help="key=value, or a key alone.")
@limit_option
@json_option
@pass_client
def command(client: Client, words: tuple[str, ...], limit: int, as_json: bool, **filters: str | None) -> None:
    """List a server's runs, newest first. With WORDS, only those in which a span holds them all."""
    # The shell has taken the quotes off a phrase.
    search = " ".join(f'"{word}"' if " " in word and '"' not in word else word for word in words)
    found = client.listed("/api/v1/runs", q=search or None, limit=min(limit + 1, _PAGE), **filters)
    print_list(list(islice(found, limit + 1)), limit, as_json, "runs", _lines)


def _lines(run: dict[str, Any]) -> list[Text]:
    marked = Text(run["outcome"] and f"marked {run['outcome']}", "red" if run["outcome"] == "bad" else "green")
    title = heading(run["verdict"], run["run_id"], run["workflow"], run["conversation_id"])
    said = run["request"] if run["verdict"] == Verdict.CLEAN else run["conclusion"]
    first = Text("  ").join(filter(None, [local_time(run["started_at"]), title, marked]))
    return [first, Text("  ") + plain(excerpt(said, 300))] if said else [first]
