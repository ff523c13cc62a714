"""Attributes that tell the analysis what a converted span lacks."""

# On a resource: its spans' times show only their order, not real durations.
UNTIMED_KEY = "backtrail.untimed"
# On a model call: the span id of the call whose input and output come before this one's input.
CONTINUES_KEY = "backtrail.input.continues"
