"""The guards of incidents: trying them on history, and putting them in force."""
