"""The chain, once: processes, groups, entries, kernels and errors, and the links between them."""
