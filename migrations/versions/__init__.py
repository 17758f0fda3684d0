"""One module per catalog format."""
