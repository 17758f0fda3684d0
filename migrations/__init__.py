"""Alembic migrations for the catalog. A released one is never edited."""
