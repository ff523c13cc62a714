"""Each detector takes a run and gives findings about its steps. None sees the outcome, and none gives a score."""
