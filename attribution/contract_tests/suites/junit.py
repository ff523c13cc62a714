import re
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from attribution.contract_tests.suites.results import Status, Tested

_TAGS = {Status.FAILED: "failure", Status.ERROR: "error", Status.SKIPPED: "skipped"}
_COUNTS = {Status.FAILED: "failures", Status.ERROR: "errors", Status.SKIPPED: "skipped"}
# XML cannot hold these, even as character references.
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(groups: Iterable[tuple[str, Sequence[Tested]]]) -> bytes:
    """Each group is the name of a test suite, and its results."""
    groups = list(groups)
    root = Element("testsuites", _totals(result for _, results in groups for result in results))
    for name, results in groups:
        group = SubElement(root, "testsuite", _totals(results), name=name)
        for result in results:
            case = SubElement(group, "testcase", classname=name, name=result.name, time=f"{result.seconds:.3f}")
            if tag := _TAGS.get(result.status):
                SubElement(case, tag, message=result.message).text = f"{result.message}\n{result.detail}".strip()
    ElementTree.indent(root)
    text = _ILLEGAL.sub(lambda match: ascii(match[0])[1:-1], ElementTree.tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _totals(results: Iterable[Tested]) -> dict[str, str]:
    found = list(results)
    counts = {name: str(sum(result.status is status for result in found)) for status, name in _COUNTS.items()}
    return {"tests": str(len(found)), **counts, "time": f"{sum(result.seconds for result in found):.3f}"}
