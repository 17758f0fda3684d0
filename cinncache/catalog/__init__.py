"""The SQLite catalog: schema, transactions and queries."""
