"""Records and artefacts to facts: one small reader per source, listed in `readers`."""
