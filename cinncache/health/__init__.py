"""What is wrong with a run, each cause once, and which setting gets round it."""
