"""Alembic migrations; `schema` applies them."""
