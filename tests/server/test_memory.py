import subprocess
import sys
from pathlib import Path

import pytest

from attribution.commands.serve import ALLOCATOR

COUNT_COLLECTIONS = """
import gc, django
django.setup()
from attribution.server.memory import collect_seldom

def collections():
    started = []
    gc.callbacks[:] = [lambda phase, _: started.append(phase)]
    batch = [[] for _ in range(200_000)]
    return len(started)

usual = collections()
collect_seldom()
print(len(gc.get_objects()), usual / collections())
"""


def test_the_collector_runs_seldom_and_passes_over_what_was_loaded():
    walked, times_fewer = subprocess.check_output([sys.executable, "-c", COUNT_COLLECTIONS], text=True).split()
    assert int(walked) < 1000
    assert float(times_fewer) > 10


@pytest.mark.skipif(sys.platform != "linux", reason="Only glibc reads these variables")
def test_the_serving_process_starts_with_the_allocator_set(server):
    """What /proc shows is the environment at the start, which is the one that glibc reads."""
    pid = server.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    (serving,) = [child for child in children if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes()]
    started_with = Path(f"/proc/{serving}/environ").read_text().split("\0")
    assert {f"{name}={value}" for name, value in ALLOCATOR.items()} <= set(started_with)
