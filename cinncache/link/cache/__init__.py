"""Derives the entries of CINN's cache, with their groups and kernels."""
