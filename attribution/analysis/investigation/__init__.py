"""What a model is shown of a run, what it is asked, and how its answer is held to the trace."""
