import json
import re

from plotly.graph_objects import Figure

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
