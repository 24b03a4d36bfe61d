"""Postgres: connections, migrations and SQL."""
