import pytest

from leastwise import PolicyError
from tests.policy.faults import faults_of
from tests.rules.trial import NUMBER, TEXT, Trial, list_of, object_of
from tests.support.spies import Spy

RULE = {"customer": {"bind": "caller.id"}}


def test_a_bound_argument_is_filled_in_and_hidden_from_the_model(project):
    trial = Trial(project, {"customer": {**TEXT, "default": "all"}, "q": TEXT}, RULE)
    assert trial.runs(q="x") == {"q": "x", "customer": "c1"}
    assert list(trial.schema["properties"]) == ["q"]


@pytest.mark.parametrize("value", ["c2", "c1", "", None])
def test_a_call_that_supplies_it_is_refused_as_if_there_were_no_such_argument(project, value):
    trial = Trial(project, {"customer": TEXT}, RULE)
    unknown = trial.refuses("invalid_arguments", Customer=value)
    assert trial.refuses("invalid_arguments", customer=value) == unknown.replace("Customer", "customer")


@pytest.mark.parametrize("constant", ["eu", "007", 0, False, ["a"], {"a": 1}])
def test_a_constant_is_bound_as_written(project, constant):
    assert Trial(project, {"x": {}}, {"x": {"bind": constant}}).runs() == {"x": constant}


def bound_to(project, value, schema):
    return Trial(project, {"x": schema}, {"x": {"bind": "caller.x"}}, caller={"attrs": {"x": value}})


@pytest.mark.parametrize(
    ("value", "schema", "given"),
    [("7", "integer", 7), ("7", NUMBER, 7), ("7.5", NUMBER, 7.5), (7, TEXT, "7"), (("7",), list_of(NUMBER), [7])],
)
def test_a_callers_value_takes_the_type_that_the_tool_wants(project, value, schema, given):
    assert bound_to(project, value, schema).runs() == {"x": given}


@pytest.mark.parametrize("spelling", ["7.0", "07", "7e0", "-0", "9007199254740993.0", "c7"])
@pytest.mark.parametrize("number", [{"type": "integer"}, NUMBER])
def test_two_ids_never_become_one_number(project, spelling, number):
    bound_to(project, spelling, number).refuses()


def test_nor_do_they_inside_a_list(project):
    bound_to(project, ["1", "7.0"], list_of({"type": "integer"})).refuses()


@pytest.mark.parametrize("value", [None, "", [], {}])
def test_a_missing_value_is_never_bound(project, value):
    bound_to(project, value, {}).refuses()


@pytest.mark.parametrize(
    "args",
    [{"filter.owner": {"bind": "caller.id"}}, {"filter": {"fields": {"owner": {"bind": "caller.id"}, "q": {}}}}],
)
def test_a_field_can_be_bound_and_leaving_out_its_object_does_not_skip_it(project, args):
    trial = Trial(project, {"filter": {**object_of(owner=TEXT, q=TEXT), "type": ["object", "null"]}}, args)
    assert trial.runs(filter={"q": "x"}) == {"filter": {"q": "x", "owner": "c1"}}
    assert list(trial.schema["properties"]["filter"]["properties"]) == ["q"]
    trial.refuses("invalid_arguments", filter={"owner": "c2"})
    trial.refuses(filter=None)
    trial.refuses()


def test_a_field_is_bound_in_every_item_of_a_list(project):
    trial = Trial(project, {"rows": list_of(object_of(owner=TEXT))}, {"rows.owner": {"bind": "caller.id"}})
    assert trial.runs(rows=[{}, {}]) == {"rows": [{"owner": "c1"}, {"owner": "c1"}]}
    trial.refuses("invalid_arguments", rows=[{}, {"owner": "c2"}])


def test_a_missing_object_is_asked_for_without_naming_its_bound_field(project):
    trial = Trial(project, {"filter": object_of(owner=TEXT)}, {"filter.owner": {"bind": "caller.id"}})
    assert trial.refuses() == "`filter` is required."


@pytest.mark.parametrize(
    "args",
    [
        {"filter.owner": {"bind": "caller.id", "optional": True}},
        {"filter": {"fields": {"owner": {"bind": "caller.id"}}, "optional": True}},
    ],
)
def test_the_object_that_holds_a_bound_field_cannot_be_optional(project, args):
    with pytest.raises(PolicyError, match=r"skip the `bind` of `filter\.owner`"):
        Trial(project, {"filter": object_of(owner=TEXT)}, args)


@pytest.mark.parametrize(
    ("belongs", "rule"),
    [("%s", "{}"), ("a", "{bind: %s}"), ("a", "{bind: {owner: %s}}"), ("a", "{one_of: [%s]}")],
)
def test_a_dotted_name_is_a_constant_only_in_quotes(project, belongs, rule):
    policy = f"""
        version: 1
        records: {{order: {{belongs: {{owner: {belongs}}}}}}}
        tools: {{act: {{effect: read, args: {{x: {rule}}}}}}}
    """
    options = {"tools": [Spy("act", {"x": {}})], "records": {"order": dict}}
    [fault] = faults_of(project, policy % "user.id", **options)
    assert fault.hint == 'Did you mean `caller.id`? If it is a constant, put it in quotes: "user.id".'
    project.guard(policy % '"user.id"', **options)
