"""Rebuilds a fusion group so that it can run: its ops, wiring and sizes."""
