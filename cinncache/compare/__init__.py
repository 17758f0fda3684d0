"""Pairing and differences, which `diff`, `misses`, `ranks`, `history` and `audit` share."""
