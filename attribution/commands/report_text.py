"""Results of tests, for the terminal and for CI."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click
from rich.console import Console
from rich.text import Text

from attribution.commands.chain_text import plain
from attribution.commands.contract_files import BAD_INPUT
from attribution.contract_tests.suites.junit import junit_xml
from attribution.contract_tests.suites.results import (
    Report,
    Result,
    Status,
    Suite,
    Tested,
    overall,
    tally,
)

EXIT_CODES = {Status.PASSED: 0, Status.FAILED: 1, Status.ERROR: BAD_INPUT, Status.SKIPPED: BAD_INPUT}
_STYLES = {Status.FAILED: "red", Status.ERROR: "magenta", Status.PASSED: "green", Status.SKIPPED: "yellow"}
_MARKS = {Status.FAILED: "FAIL", Status.ERROR: "ERR ", Status.PASSED: "ok  ", Status.SKIPPED: "skip"}
_DIFF_STYLES = {"+": "green", "-": "red"}


def print_report(console: Console, report: Report, unchecked: list[str]) -> None:
    console.print(plain(f"{report.contract_id} v{report.contract_version}", "bold"), plain(f"on {report.worker}"))
    for suite in Suite:
        results = report.of_suite(suite)
        style = _STYLES[overall(result.status for result in results)]
        console.print(Text(f"  {suite:<10}", "bold"), Text(tally(results), style))
        for result in results:
            print_result(console, result)
    if unchecked:
        console.print(Text(f"  No test checked: {', '.join(unchecked)}", "dim"))
    console.print()


def print_result(console: Console, result: Tested) -> None:
    mark = Text(f"    {_MARKS[result.status]}", _STYLES[result.status])
    if result.status is Status.FAILED:
        console.print(mark, plain(result.name))
        console.print(" " * 8, plain(result.message, "red"))
    else:
        console.print(mark, plain(result.name), plain(result.message and f"({result.message})", "dim"))
    for line in result.detail.splitlines():
        style = (
            _DIFF_STYLES.get(line[:1], "dim")
            if isinstance(result, Result) and result.suite is Suite.SNAPSHOTS
            else "dim"
        )
        sign, rest = (line[:1], line[1:]) if line[:2] in ("+ ", "- ") else ("", line)
        indent = " " * (len(rest) - len(rest.lstrip(" ")))
        console.print(Text(f"{'':9}{sign}{indent}", style) + plain(rest, style))


def write_junit(path: Path, groups: Iterable[tuple[str, Sequence[Tested]]]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(junit_xml(groups))
    except OSError as error:
        raise click.BadParameter(str(error), param_hint="--junit") from None
