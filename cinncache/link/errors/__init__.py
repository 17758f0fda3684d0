"""Gathers the records of each failure, and links it to its group."""
