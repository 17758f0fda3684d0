"""The catalog: its schema, transactions and queries."""
