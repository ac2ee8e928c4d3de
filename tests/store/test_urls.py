"""A URL that cannot be read is refused before anything connects, and none of it is quoted."""

import traceback
from pathlib import Path

import pytest

from leastwise.store.opening import database_for

MARK = "made-up-mark"


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://me:a@{MARK}@db.invalid/x",
        f"postgresql://me:12/{MARK}@db.invalid/x",
        f"postgresql://me:12?{MARK}@db.invalid/x",
        f"postgresql://me:{MARK}%zz@db.invalid/x",
        f"postgresql://me:{MARK}@[db.invalid/x",
        f"postgresql://me:{MARK}/x",
        f"postgresql://me:{MARK}\ud800@db.invalid/x",
        f"postgresql://db.invalid/x?password=a&{MARK}",
        f"postgresql+psycopg://me:{MARK}@db.invalid/x",
        Path(f"postgresql://me:{MARK}@db.invalid/x"),
    ],
    ids=ascii,
)
def test_a_url_that_cannot_be_read_is_refused_without_being_quoted(project, url):
    with pytest.raises(ValueError, match="postgresql://") as raised:
        database_for(project.policy, url)
    assert MARK not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("url", "name"),
    [
        (f"postgres://me:{MARK}@db.invalid:6432/x?sslpassword={MARK}", "postgresql://me@db.invalid:6432/x"),
        (f"postgresql://db.invalid/x?password={MARK}", "postgresql://db.invalid/x"),
        ("postgresql:///x", "postgresql:///x"),
    ],
)
def test_a_store_is_named_by_its_user_host_and_database(project, url, name):
    assert database_for(project.policy, url).name == name
