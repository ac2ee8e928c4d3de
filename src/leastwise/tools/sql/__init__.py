"""`sql` tools.

A call goes from its `SqlTool` to the database's `Source`, which lets it through only while the last review of the
login stands. An `Engine` does the reviewing and the running, on PostgreSQL or SQLite.
"""
