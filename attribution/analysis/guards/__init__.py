"""Guards: what recognises an incident's fault in other runs."""
