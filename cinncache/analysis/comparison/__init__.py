"""How two groups differ, for `diff`, `misses` and `audit`."""
