"""A module for each family of records. A record's trigger, pattern and fact stand together."""
