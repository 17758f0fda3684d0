"""Records and files to facts."""
