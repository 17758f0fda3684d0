"""Results to text, JSON, CSV, Markdown, graphs and HTML."""
