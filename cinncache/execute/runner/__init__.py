"""Runs a rebuilt group and judges the results.

A reproducer script carries these modules, so they import only NumPy, the standard library and each other.
"""
