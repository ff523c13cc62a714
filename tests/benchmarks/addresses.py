"""What the read benchmark asks for. `get` fetches an API path as JSON."""

from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from tests.benchmarks.filling import DAYS
from tests.benchmarks.workloads import CJK, COMMON_WORD, PHRASE, reference

PAGES, API = "/p/default/", "/api/v1/"
RANGES = {"24h": timedelta(hours=24), "30d": timedelta(days=30)}
WORKER, CONTRACT = "payout", "payout-answer"
VERSIONS = f"worker={WORKER}&dimension=model_version&a=worker-model-2&b=worker-model-3"
RANGED_PAGES = (
    "",
    "home/changes",
    "home/contracts",
    "health",
    "health?group=workflow",
    "explore",
    "explore?by=user&measure=cost",
    "explore?by=agent&measure=cost",
    "explore?by=model&measure=cost",
    "explore?by=conversation&measure=p95_ms",
    "runs?sort=-cost",
    "runs",
    "runs?page=200",
    f"runs?worker={WORKER}&verdict=attributed",
    "runs?version=worker-model-3",
    "runs?user=nobody",
    "conversations",
    "review",
    "coverage",
    "workers",
    f"workers/one?worker={WORKER}",
    "workflows",
    f"health/contract?contract={CONTRACT}",
    f"health/turns?contract={CONTRACT}&result=broken",
    "health/violations",
    "coordination",
    "waiting",
    "incidents",
    "drift",
    "lineage",
    f"lineage/worker?worker={WORKER}",
    f"lineage/compare?worker={WORKER}",
)
OTHER_PAGES = (
    "health/weekly",
    "contracts",
    f"contracts/{CONTRACT}",
    f"contracts/-/edit?contract={CONTRACT}",
    "sources",
    "alerts",
    "alerts/rules",
    "alerts/rules/new",
    "settings/data",
    "settings/evaluators",
    "settings/prices",
)
RANGED_LISTS = (
    "runs",
    "violations",
    "flags",
    "waiting",
    "health",
    f"contracts/{CONTRACT}/health",
    f"lineage?worker={WORKER}",
    "lineage/mismatches",
    f"lineage/explain?worker={WORKER}",
)
OTHER_LISTS = ("status", "incidents", "drift", "contracts", "deliveries", "audit", "retention")


def trace_ids(get, count):
    """From all over the stored days."""
    ends = (datetime.now(UTC) - timedelta(days=(DAYS - 1) * number / count) for number in range(count))
    pages = (get(f"{API}runs", since=(end - timedelta(days=1)).isoformat(), until=end.isoformat()) for end in ends)
    return [page["results"][0]["run_id"] for page in pages]


def pages(get):
    run = get(f"{API}runs", verdict="attributed", root=WORKER)["results"][0]["run_id"]
    incident = max(get(f"{API}incidents")["results"], key=lambda incident: incident["run_count"])["id"]
    series = get(f"{API}drift", worker=WORKER)["results"][0]["id"]
    of_run = [f"runs/{run}{part}" for part in ("", "/change", "/compare", "/trail?value=7", "/spans?q=case")]
    details = (*of_run, f"incidents/{incident}", f"incidents/{incident}/contrast", f"drift/{series}")
    ranged = [_with(page, range=name) for name in RANGES for page in RANGED_PAGES]
    return [PAGES + page for page in (*ranged, *details, *OTHER_PAGES)]


def lists(get):
    incident = max(get(f"{API}incidents")["results"], key=lambda incident: incident["run_count"])["id"]
    ranged = [_with(path, since=_since(length)) for length in RANGES.values() for path in RANGED_LISTS]
    details = (f"incidents/{incident}/runs", f"lineage/compare?{VERSIONS}&since={_since(RANGES['30d'])}")
    return [*(API + path for path in (*ranged, *details, *OTHER_LISTS)), "/metrics"]


def searches(get):
    run = get(f"{API}runs")["results"][-1]
    filters = (
        {"q": reference(run["trace_ids"][0])},
        {"q": COMMON_WORD},
        {"q": "charged twice"},
        {"q": f'"{PHRASE}"'},
        {"q": CJK},
        {"q": "xylophone"},
        {"attribute": f"user.id={run['user_id']}"},
        {"attribute": f"gen_ai.tool.name=look_up_{WORKER}"},
        {"attribute": "service.version=4.2.0"},
    )
    in_pages = [_with(f"{PAGES}runs", **chosen, range=name) for name in RANGES for chosen in filters]
    return in_pages + [_with(f"{API}runs", **chosen, since=_since(RANGES["30d"])) for chosen in filters]


def _since(length):
    return f"{datetime.now(UTC) - length:%FT%H:%MZ}"


def _with(path, **parameters):
    return f"{path}{'&' if '?' in path else '?'}{urlencode(parameters)}"
