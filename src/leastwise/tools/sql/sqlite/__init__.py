"""SQLite, where an authorizer plays the part of the role."""
