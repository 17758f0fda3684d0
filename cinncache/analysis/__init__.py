"""One module per question, each returning typed results."""
