"""PostgreSQL: running a statement, reading back a login, and planning a role."""
