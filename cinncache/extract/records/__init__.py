"""Readers for the records and dumps inside a log, listed in `table`."""
