"""What an administrator, or another program, does to a store."""

import sqlite3
from contextlib import closing, contextmanager

import psycopg


@contextmanager
def connected(project):
    if project.state_url:
        connection = psycopg.connect(project.state_url, autocommit=True, options="-c search_path=leastwise")
    else:
        connection = sqlite3.connect(project.state, isolation_level=None)
    with closing(connection):
        yield connection


def run(project, *statements):
    """The rows of the last one."""
    with connected(project) as connection:
        cursor = [connection.execute(statement) for statement in statements][-1]
        return cursor.fetchall() if cursor.description else None


@contextmanager
def locked(project):
    with connected(project) as connection:
        connection.execute("BEGIN; LOCK audit IN EXCLUSIVE MODE" if project.state_url else "BEGIN IMMEDIATE")
        yield
