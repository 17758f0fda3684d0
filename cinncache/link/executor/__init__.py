"""Joins what the executor lowered to what it ran."""
