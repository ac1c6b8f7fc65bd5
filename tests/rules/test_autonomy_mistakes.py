import pytest

from support.rules import compile_rules, deciding_action
from tierkeep.workspace.errors import Refusal


def never(**keys):
    return compile_rules({"autonomy": {"it": {"action": "never", **keys}}})


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"where": "env == prod or env == live"}, "two tests"),
        ({"where": "env == 'prod' && region == 'eu'"}, "two tests"),
        ({"where": "to contains @rival, amount > 5"}, "two tests"),
        ({"where": "url matches ^http: AND force exists"}, "two tests"),
        ({"command": "npm publish, twine upload"}, "in a list"),
        ({"command": "npm publish; twine upload"}, "one program"),
        ({"agent": "finance,legal"}, "in a list"),
        ({"paths": "ledger/, *.db"}, "in a list"),
        ({"tool": "buy", "unless": {"agent": "finance, legal"}}, "in a list"),
    ],
)
def test_a_class_that_could_never_hold_is_refused(keys, advice):
    with pytest.raises(Refusal, match=advice):
        never(**keys)


@pytest.mark.parametrize(
    ("where", "text"),
    [("q contains salt and pepper", "salt and pepper"), ("q == 'a or b == c'", "a or b == c")],
)
def test_a_text_may_hold_those_words(project, where, text):
    assert deciding_action(project.root, never(where=where), "db-run", {"q": text}) == "deny"


def test_a_checkout_of_code_is_no_purchase(project):
    policy = compile_rules("safety: {spending: 200}")
    tools = ("git-checkout", "git-git_checkout", "forge-checkout_branch", "shop-checkout")
    assert [deciding_action(project.root, policy, tool, {}) for tool in tools] == [
        "",
        "",
        "",
        "ask?",
    ]
