"""The attributes by which analysis knows what a converted span leaves out."""

# On a resource: its spans' times give their order, and measure nothing.
UNTIMED_KEY = "backtrail.untimed"
# On a model call: the span id of the call whose input and output come before this one's input.
CONTINUES_KEY = "backtrail.input.continues"
