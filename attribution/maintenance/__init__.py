"""Maintenance of stored data: retention, deletion, rebuilds and backups."""
