"""Runs the benchmarks, one after another: python -m tests.benchmarks [NAME...] [OPTION...]

Options go to each benchmark named; `python -m tests.benchmarks NAME --help` lists them.
"""

import subprocess
import sys
from itertools import takewhile

BENCHMARKS = {
    "writes": "Ingest and analysis, disk, memory and idle cost",
    "reads": "Chains, pages, lists and search at 10 million spans",
    "digest_workers": "One project's digest with one Celery worker and with two",
    "sources": "What each way in costs",
    "proxy": "The latency that the proxy adds",
    "drift": "False alarms, delay and cost of the drift detector",
    "drift_job": "The whole drift job, with its reads and writes",
    "stories": "Floors for the rules on made-up runs",
}


def main(arguments):
    names = list(takewhile(lambda word: not word.startswith("-"), arguments))
    options = arguments[len(names) :]
    if not BENCHMARKS.keys() >= set(names) or (options and not names):
        return "\n".join([__doc__, *(f"  {name:15}{subject}" for name, subject in BENCHMARKS.items())])
    failed = []
    for name in names or BENCHMARKS:
        print(f"\n# {name}: {BENCHMARKS[name]}", flush=True)
        # A process each, so that none inherits another's memory or embedded engine.
        if subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}", *options], check=False).returncode:
            failed.append(name)
    return f"Failed, or missed a target: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
