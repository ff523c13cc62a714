import gzip
import json
import re

from django.urls import reverse
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs, get_plotlyjs_version

from attribution.web import charts


def test_plotly_knows_every_option_of_every_mark():
    """The script in the browser passes over an unknown option in silence, where the package raises."""
    x, y = ["a", "b"], [1, None]
    traces = [
        *(mark("runs", x, y, urls=["/a", "/b"], hover=x) for mark in (charts.bars, charts.line, charts.points)),
        charts.band("usual", x, [0, 1], [2, 3]),
        charts.heatmap(x, ["worker"], [y], hover=[x]),
    ]
    shapes = [charts.marker("a", "deploy"), charts.threshold(1, "budget"), charts.stretch("a", "b", "outage")]
    spec = charts.figure("All marks", traces, shapes=shapes, y_format=".0%").spec
    themed = json.loads(re.sub(r"var\(--[\w-]+\)", "black", json.dumps(spec)))
    drawn = Figure(themed["data"], themed["layout"])
    assert (len(drawn.data), len(drawn.layout.shapes)) == (5, 3)


def test_the_packages_script_is_sent_compressed_and_kept_until_its_version_changes(client):
    address = reverse("plotly")
    plain, compressed = client.get(address), client.get(address, headers={"Accept-Encoding": "gzip, br"})
    assert plain.content == gzip.decompress(compressed.content) == get_plotlyjs().encode()
    assert (plain.get("Content-Encoding"), compressed["Content-Encoding"]) == (None, "gzip")
    assert get_plotlyjs_version() in address
    assert "immutable" in compressed["Cache-Control"]
    assert compressed["Vary"] == "Accept-Encoding"
