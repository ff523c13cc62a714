"""Sends a message to each kind of service. Never touches the outbox, and never reveals a secret."""
