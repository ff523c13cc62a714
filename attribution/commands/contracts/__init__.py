import click

from attribution.commands.contracts.apply import apply
from attribution.commands.contracts.cases import cases
from attribution.commands.contracts.draft import draft
from attribution.commands.contracts.removing import delete, retire
from attribution.commands.contracts.testing import run_tests

command = click.Group(
    "contracts", [apply, draft, run_tests, cases, retire, delete], help="Register, draft, test and retire contracts."
)
