"""Arguments, exit status and progress."""
