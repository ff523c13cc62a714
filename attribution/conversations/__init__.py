"""Runs as their users lived them: conversations, users, and the queue in which people review them."""
