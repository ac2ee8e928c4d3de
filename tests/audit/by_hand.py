"""What someone with the state file in hand can do to it. No other test knows the store's tables."""

import sqlite3
from contextlib import closing

import psycopg

from leastwise.store.schema import FORMAT

# Each is made to a record of three calls and their outcomes, six rows in all.
EDITS = {
    "an argument": "UPDATE audit SET entry = replace(entry, 'second', 'other') WHERE seq = 3",
    "the last outcome": "UPDATE audit SET entry = replace(entry, 'ok', 'error') WHERE seq = 6",
    "a time": "UPDATE audit SET at = at + 1 WHERE seq = 1",
    "which call an outcome answers": "UPDATE audit SET answers = 1 WHERE seq = 4",
    "a call hidden as an outcome": "UPDATE audit SET answers = 0 WHERE seq = 3",
    "a hash": "UPDATE audit SET hash = 'x' WHERE seq = 6",
    "two rows swapped": "UPDATE audit SET seq = -seq WHERE seq IN (3, 5); UPDATE audit SET seq = 8 + seq WHERE seq < 0",
    "a row added": "INSERT INTO audit SELECT chain, 7, at, answers, entry, hash, 7 FROM audit WHERE seq = 1",
    "a row put out of its place": "UPDATE audit SET place = 9 WHERE seq = 6",
    "a row moved off its chain": "UPDATE audit SET chain = 99 WHERE seq = 6",
    "the first row deleted": "DELETE FROM audit WHERE seq = 1",
    "a whole call deleted": "DELETE FROM audit WHERE seq IN (3, 4)",
    "the chain's start": "UPDATE chains SET start_hash = 'x'",
    "the table dropped": "DROP TABLE audit",
}
DAMAGE = {
    "not JSON": "UPDATE audit SET entry = '{' WHERE seq = 3",
    "not an object": "UPDATE audit SET entry = '[]' WHERE seq = 3",
    "not text": "UPDATE audit SET entry = x'ff' WHERE seq = 3",
    "fields of other types": """UPDATE audit SET entry = '{"time": 1, "code": [1], "cause": 2}' WHERE seq = 3""",
    "not a time": "UPDATE audit SET at = 'noon' WHERE seq = 3",
}
CUTS = {"the last call": "DELETE FROM audit WHERE seq > 4", "every row": "DELETE FROM audit"}

NEWER_FORMAT = f"UPDATE leastwise SET format = {FORMAT + 1}"
ANOTHER_PROGRAMS_TABLE = "CREATE TABLE recipes (name TEXT)"
REFUSE_WRITES = "CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'disk full'); END"
ACCEPT_WRITES = "DROP TRIGGER full"


def alter(path, statements):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA ignore_check_constraints = ON; {statements}")


def sql(project, statement):
    """On either kind of store. Gives the rows, if there are any."""
    if project.state_url is None:
        with closing(sqlite3.connect(project.state, isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()
    with psycopg.connect(project.state_url, autocommit=True, options="-c search_path=leastwise") as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def rows_in(project, table):
    return sql(project, f"SELECT count(*) FROM {table}")[0][0]


def edit_call(project, n):
    sql(project, f"""UPDATE audit SET entry = replace(entry, '"n":{n}', '"n":0')""")


def cut_front(project, entry_id):
    """Take a chain's rows up to this one, and move its start to match, as a prune would."""
    chain, seq = entry_id.split(":")
    last = f"SELECT hash FROM audit WHERE chain = {chain} AND seq = {seq}"
    sql(project, f"UPDATE chains SET start_seq = {seq}, start_hash = ({last}) WHERE chain = {chain}")
    sql(project, f"DELETE FROM audit WHERE chain = {chain} AND seq <= {seq}")


def cut_end(project, entry_id):
    chain, seq = entry_id.split(":")
    sql(project, f"DELETE FROM audit WHERE chain = {chain} AND seq >= {seq}")
