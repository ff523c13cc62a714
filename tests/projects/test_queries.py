"""No SQL in the apps reads a project's table except through `of_project`."""

import ast
import re
from importlib.resources import files
from pathlib import Path

import pytest

from ingest.store.migrations import SCHEMA

APPS = Path(str(files("attribution")))
TABLES = "|".join(re.findall(r"CREATE TABLE IF NOT EXISTS (\w+)", "".join(f.read_text() for f in SCHEMA.iterdir())))
# A table is named outright, or by a variable with one of the usual names.
SOURCE = rf"(?:(?:{TABLES})\b|\(?\{{(?:\w+\.)?(?i:table|name|waiting)\}})"
BARE_READ = re.compile(rf"(?:FROM|(?<!ARRAY )JOIN)\s+{SOURCE}|\b{SOURCE}\s+(?:FINAL\s+)?WHERE")
NOT_OF_ONE_PROJECT = {
    # Jobs that ask about all projects at once.
    *("changed_causes", "unsteady_workers", "latest_digests"),
    *("count_waiting_since", "projects_awaiting"),
    # A backup takes whole tables, and a restore needs them empty.
    *("_dump", "_are_bare"),
}


def bare_reads(node, function=""):
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return set()
    if isinstance(node, ast.JoinedStr | ast.Constant):
        return {function} if BARE_READ.search(ast.unparse(node).replace(r"\n", " ")) else set()
    function = node.name if isinstance(node, ast.FunctionDef) else function
    return {found for child in ast.iter_child_nodes(node) for found in bare_reads(child, function)}


def test_every_read_names_its_project():
    sources = [text for path in APPS.rglob("*.py") if re.search("FROM|WHERE", text := path.read_text())]
    found = {name for text in sources for name in bare_reads(ast.parse(text))}
    assert found == NOT_OF_ONE_PROJECT


@pytest.mark.parametrize(
    "sql", ["FROM\n runs", "JOIN turns USING key", "FROM {table}", "FROM ({WAITING})", "causes FINAL WHERE bad"]
)
def test_a_bare_read_is_noticed(sql):
    assert bare_reads(ast.parse(f'def read(): return f"""{sql}"""')) == {"read"}
