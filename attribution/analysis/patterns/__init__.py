"""Patterns: what bad conversations with no proven root share, and good ones lack."""
