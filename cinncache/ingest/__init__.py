"""Reads paths, runs the linker and stores the result."""
