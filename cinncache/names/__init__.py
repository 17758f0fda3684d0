"""Group, host function and kernel names; bucket predicates."""
