from contextlib import contextmanager

import pytest

from tests.sql.shops import SCHEMA, OnPostgres, OnSqlite
from tests.support.postgres import Cluster, newer_programs


@contextmanager
def shop_on(cluster, project):
    try:
        with cluster.database() as admin, project.closing:
            shop = OnPostgres(project, cluster, admin)
            shop.execute(SCHEMA)
            yield shop
    finally:
        with cluster.connect() as connection:
            ours = connection.execute("SELECT rolname FROM pg_roles WHERE rolname ~ '^(agent|leastwise_|other)'")
            for (role,) in ours.fetchall():
                connection.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.fixture
def postgres(cluster, project):
    with shop_on(cluster, project) as shop:
        yield shop


@pytest.fixture
def own_postgres(project):
    """On a cluster that the test may stop, or change for every role."""
    with Cluster() as cluster, shop_on(cluster, project) as shop:
        yield shop


@pytest.fixture(scope="session")
def newer_cluster():
    with Cluster(newer_programs()) as cluster:
        yield cluster


@pytest.fixture
def newer_postgres(newer_cluster, project):
    with shop_on(newer_cluster, project) as shop:
        yield shop


@pytest.fixture
def sqlite(project):
    shop = OnSqlite(project)
    shop.execute(SCHEMA)
    return shop


@pytest.fixture(params=["sqlite", "postgres"])
def shop(request):
    return request.getfixturevalue(request.param)
