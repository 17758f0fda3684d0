"""Text, tables, files and the terminal."""
