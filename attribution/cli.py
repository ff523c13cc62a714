"""The `backtrail` command."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

# Name → module in attribution.commands. Each is imported only when it runs, since several need no Django.
COMMANDS = {
    "serve": "serve",
    "import": "import_files",
    "explain": "explain",
    "runs": "runs",
    "incidents": "incidents",
    "contracts": "contracts",
    "proxy": "proxy",
    "worker": "worker",
    "beat": "beat",
    "backup": "backup",
    "restore": "restore",
    "rebuild": "rebuild",
    "reset-password": "reset_password",
}


class LazyGroup(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # An output in a narrow encoding gets escapes, as Python's standard error does, and no text is lost.
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"attribution.commands.{COMMANDS[cmd_name]}").command
        return command


@click.group(cls=LazyGroup)
@click.version_option(package_name="backtrail")
def main() -> None:
    """Trace a multi-agent system's bad result back to the decision behind it."""
