"""Decides which process wrote each fact."""
