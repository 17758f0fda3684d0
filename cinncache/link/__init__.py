"""Facts to processes and entries, each link with its certainty."""
