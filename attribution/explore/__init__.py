"""Any measure of the runs, grouped by any dimension, and the views that a team saves."""
