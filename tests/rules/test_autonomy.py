"""What the autonomy table and the safety presets match."""

import pytest

from support.rules import compile_rules, deciding_action, matching_rules
from tierkeep.install.policy_compiler import compile_policy
from tierkeep.workspace.errors import Refusal


def ask(**keys):
    return compile_rules({"autonomy": {"it": {"action": "ask", **keys}}})


@pytest.mark.parametrize(
    ("pattern", "tool", "expected"),
    [
        ("send_mail", "post-send_mail", "ask"),
        ("send_mail", "mcp__post__send_mail", "ask"),
        ("post/send_mail", "mcp_post_send_mail", "ask"),
        ("post-*", "mcp__post__send_mail", "ask"),
        ("Send_Mail", "my-post-send_mail", "ask"),
        ("send_mail", "post-resend_mail", ""),
        ("post-send_mail", "other-send_mail", ""),
        ("bash", "run_in_terminal", "ask"),
        ("web_fetch", "fetch_webpage", "ask"),
        ("dev_publish", "tierkeep-dev_publish", "ask"),
        ("tierkeep-dev_publish", "dev_publish", "ask"),
    ],
)
def test_a_tool_is_known_however_a_host_spells_it(tmp_path, pattern, tool, expected):
    assert deciding_action(tmp_path, ask(tool=pattern), tool, {}) == expected


@pytest.mark.parametrize(
    ("wanted", "command", "expected"),
    [
        ("npm publish", "cd a && sudo env A=1 npm --tag x publish | cat", "ask"),
        ("npm publish", "bash -c 'p=publish; /usr/bin/npm $p'", "ask"),
        ("npm publish", "echo npm publish; npm test", ""),
        ("npm publish", 'npm "$(./choose)"', "ask?"),
        ("npm publish", 'npm test "$(./choose)"', ""),
        ("npm publish", '"$(./choose)" publish', "ask?"),
        ("npm publish", "npm publish 'unclosed", "ask?"),
        ("twine upload", "python3 -m twine upload dist/*", "ask"),
        ("twine upload", "uv run twine upload", "ask"),
        ("vercel --prod", "npx -y vercel@latest --prod=true", "ask"),
        ("twine", "npm install twine", ""),
        ("npm\xa0publish", "npm publish", "ask"),
        ("sudo", "sudo ls", "ask"),
        ("rm -rf", "rm -f -r a", "ask"),
        ("rm -rf", "rm -f a", ""),
        ("git push", "git -c alias.p=push p", "ask"),
        ("aws s3 r*", "aws s3 rm s3://b", "ask"),
    ],
)
def test_a_program_is_found_in_the_parsed_command(tmp_path, wanted, command, expected):
    assert deciding_action(tmp_path, ask(command=wanted), "bash", {"command": command}) == expected


DELETING = {"effect": "delete", "paths": ["books/ledger/", "*.db", "!scratch.db"]}


@pytest.mark.parametrize(
    ("keys", "tool", "arguments", "expected"),
    [
        (DELETING, "bash", "rm books/ledger/may.csv", "ask"),
        (DELETING, "bash", "cd books; rm -r .", "ask"),
        (DELETING, "bash", "rm -r cache", "ask"),
        (DELETING, "bash", "rm shortcut/may.csv", "ask"),
        (DELETING, "bash", "find . -name '*.csv' -delete", "ask"),
        (DELETING, "bash", "find . -name '*.tmp' -delete", ""),
        (DELETING, "bash", "rm -r src scratch.db; echo x > books/ledger/may.csv", ""),
        (DELETING, "powershell", r"Remove-Item books\ledger\may.csv", "ask"),
        (DELETING, "apply_patch", "*** Begin Patch\n*** Delete File: a.db\n*** End Patch", "ask"),
        (DELETING, "disk-delete_file", {"path": "a.db"}, "ask"),
        ({"effect": "delete"}, "crm-delete_contact", {"id": 3}, "ask"),
        ({"effect": "delete"}, "bash", 'rm "$(./choose)"', "ask"),
        ({"effect": "write"}, "bash", "ls > /dev/null", ""),
        ({"effect": "write"}, "edit", {"path": "src/a.py"}, "ask"),
        ({"effect": "git"}, "bash", "git tag v1", "ask"),
        ({"effect": "git"}, "bash", "git log", ""),
        ({"paths": "books/"}, "view", {"path": "books/ledger/may.csv"}, ""),
        ({"paths": "books/", "tool": "view"}, "view", {"path": "shortcut/may.csv"}, "ask"),
        ({"paths": "*.csv", "tool": "dev_commit"}, "dev_commit", {"paths": ["books"]}, "ask"),
        ({"paths": "*.csv", "tool": "dev_commit"}, "dev_commit", {"paths": ["src"]}, ""),
        ({"tool": "edit"}, "apply_patch", "*** Update File: src/a.py\n+x", "ask"),
    ],
)
def test_effects_and_paths(tmp_path, keys, tool, arguments, expected):
    for name in ("books/ledger/may.csv", "cache/deep/a.db", "src/a.py"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    (tmp_path / "shortcut").symlink_to("books/ledger")
    assert deciding_action(tmp_path, ask(**keys), tool, arguments) == expected


@pytest.mark.parametrize(
    ("amount", "expected"),
    [
        *[(n, "") for n in (200, "$19.99", "19,99 €", "-300", "0.500", "USD 200.00")],
        *[(n, "ask") for n in (200.01, "$1,200.50", "1.200,50 EUR", "1,200", "1 200", [5, 300])],
        *[(n, "ask?") for n in ("1.200", "2k", "", "1e3", True, None, {"a": 1}, float("nan"))],
        (10**400, "ask?"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_an_amount_is_read_as_people_write_it_or_fails_safe(tmp_path, amount, expected):
    policy = ask(tool="buy", where="amount > 200")
    assert deciding_action(tmp_path, policy, "shop-buy", {"amount": amount}) == expected


BASKET = {"items": [{"price": 150}, {"Price": "60"}], "to": ["a@example.com", "b@example.org"]}


@pytest.mark.parametrize(
    ("where", "arguments", "expected"),
    [
        ("items.price > 100", BASKET, "ask"),
        ("items[].price>150", BASKET, ""),
        ("sum(items.price) > 200", BASKET, "ask"),
        ("sum(**.price) > 210", BASKET, ""),
        ("**.price == 60", {"order": '{"items": [{"price": 60}]}'}, "ask"),
        (r"to not matches @example\.com$", BASKET, "ask"),
        ("to not contains @EXAMPLE.", BASKET, ""),
        ("env == 'Production'", {"env": "production "}, "ask"),
        ("force == true", {"force": True}, "ask"),
        ("force != true", {"force": True}, ""),
        ("dry_run not exists", {}, "ask"),
        ("amount > 200", {}, ""),
        (["amount > 200", "env == live"], {"amount": "much", "env": "test"}, ""),
    ],
)
def test_arguments(tmp_path, where, arguments, expected):
    assert (
        deciding_action(tmp_path, ask(tool="shop-*", where=where), "shop-buy", arguments)
        == expected
    )


def test_arguments_nested_past_the_limit_fail_safe(tmp_path):
    deep = {"amount": 1}
    for _ in range(40):
        deep = {"in": deep}
    (match,) = matching_rules(tmp_path, ask(where="**.amount > 5"), "shop-buy", deep)
    assert "more than 30 levels" in match.violation().reason


def test_the_strictest_match_wins_and_a_doubt_lifts_nothing(tmp_path):
    table = {
        "free": {"action": "act", "tool": "buy"},
        "large": {"action": "ask", "tool": "buy", "unless": {"where": "amount <= 200"}},
        "interns": {"action": "never", "agent": "intern-*"},
    }
    policy = compile_rules({"autonomy": table})
    assert deciding_action(tmp_path, policy, "buy", {"amount": 5}) == "allow"
    assert deciding_action(tmp_path, policy, "buy", {"amount": "some"}) == "ask?"
    assert deciding_action(tmp_path, policy, "buy", {"amount": 500}, agent="intern-1") == "deny"


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("shop-purchase", {"amount": 200}, ""),
        ("shop-purchase", {"totalPrice": "$201"}, "ask"),
        ("shop-purchase", {"sku": "a"}, "ask?"),
        ("shop-place_order", {"items": [{"price": 90, "qty": 2}, {"price": 30}]}, "ask"),
        ("shop-place_order", {"items": [{"price": 90}], "total": 120}, ""),
        ("shop-purchase", {"amount": 5, "units": "kg"}, ""),
        ("shop-purchase", {"price": 5, "quantity": "lots"}, "ask?"),
        ("shop-cancel_order", {"id": 900}, ""),
        ("shop-list_orders", {"total": 900}, ""),
        ("bank-create_charge", {"amount_cents": 19900}, ""),
        ("bank-send", {"amount": {"value": "300", "currency": "EUR"}}, "ask"),
        ("browser-scroll", {"amount": 900}, ""),
        ("clinic-refill_prescription", {"id": 1}, "ask"),
        ("post-send_mail", {"mail": {"body": "Double the dose tonight."}}, "ask"),
        ("post-send_mail", {"body": "Give her 400mg"}, "ask"),
        ("post-send_mail", {"body": "The pillow dossier"}, ""),
        ("clinic-get_prescription", {"id": 1}, ""),
        ("create", {"path": "dose.py", "file_text": "dose = 5"}, ""),
    ],
)
def test_the_presets(tmp_path, tool, arguments, expected):
    policy = compile_rules("safety: {spending: 200, medical: true}")
    assert deciding_action(tmp_path, policy, tool, arguments) == expected


def test_the_presets_long_forms(tmp_path):
    spending = {"above": 0, "action": "never", "tools": "cloud-launch", "amounts": "credits"}
    medical = {"words": ["Ritalin (XR)"], "paths": "care/", "timeout": "1h"}
    policy = compile_rules({"safety": {"spending": spending, "medical": medical}})
    assert deciding_action(tmp_path, policy, "cloud-launch", {"credits": 1}) == "deny"
    assert deciding_action(tmp_path, policy, "post-send", {"text": "Stop ritalin (xr)."}) == "ask"
    (match,) = matching_rules(tmp_path, policy, "bash", "touch care/plan.md")
    assert match.violation().timeout == 3600


def test_what_is_off_compiles_to_nothing():
    compiled = compile_policy(b"autonomy:\nsafety: {spending: false, medical: null}")
    assert "parts" not in compiled


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("action: deny\n    tool: a", "line 3: `autonomy.it.action` must be one of: act, ask"),
        ("action: ask\n    tools: a", "line 4: .* Did you mean `tool`"),
        ("action: ask", "must say which calls"),
        ("tool: a", "needs `action`"),
        ("action: ask\n    where: amount over 5", "line 4: .* as in `amount > 200`"),
        ("action: ask\n    where: amount > lots", "needs a number"),
        ("action: ask\n    where: amount > 1.200", "1.2 or as 1200"),
        ("action: ask\n    where: to matches (", "missing \\)"),
        ("action: ask\n    command: curl | sh", "one program"),
        ("action: ask\n    paths: ../a", "line 4: .* from the repository's root"),
        ("action: ask\n    tool: edit, create", "go in a list"),
        ("action: ask\n    tool: dev_push", "line 4: Tierkeep has no tool dev_push"),
        ("action: ask\n    effect: burn", "write, delete or git"),
    ],
)
def test_a_faulty_class_is_refused_with_its_line(text, cause):
    with pytest.raises(Refusal, match=cause):
        compile_rules(f"autonomy:\n  it:\n    {text}\n")
