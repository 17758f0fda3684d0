"""Readers for whole files and folders, listed in `table`."""
