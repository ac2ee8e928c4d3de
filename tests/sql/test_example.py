"""`examples/orders`"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.sql.shops import LOGIN_PASSWORD
from tests.support.clients import ERAS, code_of, sdk_client, text_of
from tests.test_readme import follow

EXAMPLE = Path(__file__).parents[2] / "examples" / "orders"
SCHEMA = (EXAMPLE / "schema.sql").read_text()
WHO = ("--as", "1", "--role", "customer")


@pytest.fixture
def example(project):
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "*.lock"))
    return project


def test_the_file_is_what_the_schema_makes_and_the_policies_differ_only_in_their_url(example):
    with (
        closing(sqlite3.connect(example.folder / "orders.db")) as shipped,
        closing(sqlite3.connect(":memory:")) as made,
    ):
        made.executescript(SCHEMA)
        assert list(shipped.iterdump()) == list(made.iterdump())
    on_postgres = (EXAMPLE / "postgres.yaml").read_text()
    assert on_postgres.replace("${SHOP_DB}", "sqlite:///orders.db") == example.policy.read_text()


def test_its_readme_runs_with_no_set_up(example):
    assert follow((EXAMPLE / "README.md").read_text().split("\n## ")[0], example) == 4


@pytest.mark.parametrize("era", ERAS)
def test_a_client_gets_the_default_limit_and_cannot_pass_the_maximum(example, era):
    with sdk_client(example, WHO, era=era) as client:
        assert len(json.loads(text_of(client.call("get_user_orders", {"user_id": 1})))) == 10
        assert code_of(client.call("get_user_orders", {"user_id": 1, "limit": 51})) == "out_of_bounds"
        assert code_of(client.call("get_user_by_id", {"user_id": 2})) == "not_yours"


def test_on_postgres_the_planned_role_gives_the_same_answers(example, postgres):
    postgres.execute(f"DROP TABLE orders, users, secrets CASCADE; {SCHEMA}")
    policy, env = (
        ("--policy", "postgres.yaml"),
        {"SHOP_DB": postgres.cluster.url(postgres.name, "leastwise_shop", LOGIN_PASSWORD)},
    )
    script = example.run("db", "plan", *policy, "--admin", postgres.admin).stdout
    postgres.execute(f"{script} ALTER ROLE leastwise_shop PASSWORD '{LOGIN_PASSWORD}'")
    assert example.run("verify", *policy, env=env).returncode == 0
    for tool in ("get_user_by_id", "get_user_orders"):
        call = "call", tool, '{"user_id": 1}', *WHO
        done = example.run(*call, *policy, env=env)
        assert (done.returncode, done.stdout) == (0, example.run(*call).stdout)
