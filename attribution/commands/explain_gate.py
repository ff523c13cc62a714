from pathlib import Path

import click
from rich.console import Console
from rich.text import Text

from attribution.analysis.contracts.contract import Contract
from attribution.analysis.findings import Analysis
from attribution.commands.chain_text import plain
from attribution.commands.contract_files import BAD_INPUT
from attribution.commands.report_text import EXIT_CODES, print_result, write_junit
from attribution.contract_tests.suites.judging import judge_traces
from attribution.contract_tests.suites.regression_sets import SetError, read_set
from attribution.contract_tests.suites.results import Judgement, Status, overall, tally

_MOST_SHOWN = 50


class Gate:
    def __init__(self, contracts: list[Contract], cases: Path | None, junit: Path | None, strict: bool) -> None:
        self._contracts, self._junit, self._strict = contracts, junit, strict
        try:
            self._replays = read_set(cases.read_bytes()) if cases else []
        except (SetError, OSError) as error:
            raise click.BadParameter(plain(str(error)).plain, param_hint="--cases") from None

    def conclude(self, console: Console, analyses: list[Analysis], obstacles: list[str]) -> int:
        """Returns the exit status. `obstacles` say what could not be read."""
        unread = [Judgement("the input is read whole", Status.ERROR, obstacle) for obstacle in obstacles[:_MOST_SHOWN]]
        found = {"input": unread} | judge_traces(analyses, self._contracts, self._replays)
        groups = {name: results for name, results in found.items() if results}
        for name, results in groups.items():
            console.print(Text(f"{name:<10}", "bold"), Text(tally(results)))
            notable = [result for result in results if result.status is not Status.PASSED]
            for result in sorted(notable, key=lambda result: list(Status).index(result.status))[:_MOST_SHOWN]:
                print_result(console, result)
        if self._junit:
            write_junit(self._junit, groups.items())
        statuses = {result.status for results in groups.values() for result in results}
        if overall(statuses) is Status.PASSED and self._strict and Status.SKIPPED in statuses:
            console.print("Something could not be judged, which --strict does not allow.", style="red")
            return BAD_INPUT
        return EXIT_CODES[overall(statuses)]
