"""Runs the first four layers in order: from paths to a stored build."""
