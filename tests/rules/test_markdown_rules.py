"""What Markdown rules match, and what is said of a faulty one."""

import re

import pytest

from support.doc_examples import example
from support.rules import compile_rules, deciding_action, markdown_rule, matching_rules

INSTALLS, DEBUGGER = (example("rules.md", "Block or warn on a pattern", index) for index in (0, 1))
PATCH = "*** Begin Patch\n*** Update File: {}\n@@\n{}\n*** Add File: b.{}\n+{}\n*** End Patch"


def on(event, field, operator, pattern):
    condition = {"field": field, "operator": operator, "pattern": pattern}
    return compile_rules(it=markdown_rule(event=event, conditions=[condition]))


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("create", {"path": "a.ts", "file_text": "debugger;"}, "warn"),
        ("create", {"path": "a.js", "file_text": "debugger;"}, ""),
        ("edit", {"path": "a.TS", "old_str": "a", "new_str": "Debugger;"}, "warn"),
        ("edit", {"path": "a.ts", "old_str": "debugger;", "new_str": ""}, ""),
        ("Write", {"file_path": "a.ts", "content": "debugger;"}, "warn"),
        ("MultiEdit", {"file_path": "a.ts", "edits": [{"new_string": "debugger;"}]}, "warn"),
        ("replace_string_in_file", {"filePath": "a.ts", "newString": "debugger;"}, "warn"),
        ("insert_edit_into_file", {"filePath": "a.ts", "code": "debugger;"}, "warn"),
        ("disk-write_file", {"path": "a.ts", "content": "debugger;"}, "warn"),
        (
            "multi_replace_string_in_file",
            {"replacements": [{"filePath": "a.ts"}, {"filePath": "b", "newString": "debugger;"}]},
            "",
        ),
        ("apply_patch", PATCH.format("a.ts", "+debugger;", "md", "x"), "warn"),
        ("apply_patch", {"input": PATCH.format("a.md", "+x", "ts", "debugger;")}, "warn"),
        ("apply_patch", PATCH.format("a.ts", "-debugger;\n debugger;", "md", "debugger;"), ""),
        ("apply_patch", PATCH.format("a\n*** Move to: a.ts", "+debugger;", "md", "x"), "warn"),
        ("bash", {"command": "cat > a.ts <<'EOF'\nf();\ndebugger;\nEOF"}, "warn"),
        ("bash", {"command": "echo 'debugger;' >> a.ts"}, "warn"),
        ("bash", {"command": "echo 'debugger;' | tee a.ts"}, "warn"),
        ("powershell", {"command": "Set-Content a.ts 'debugger;'"}, "warn"),
        ("bash", {"command": "echo 'debugger;' > a.md; echo x > a.ts"}, ""),
        ("bash", {"command": "grep -v 'debugger;' b.ts > a.ts"}, ""),
        ("bash", {"command": "sed -i '/debugger;/d' a.ts"}, ""),
    ],
)
def test_a_file_rule_holds_of_one_file_in_every_file_tool(tmp_path, tool, arguments, expected):
    assert deciding_action(tmp_path, compile_rules(it=DEBUGGER), tool, arguments) == expected


@pytest.mark.parametrize(
    ("condition", "hit", "miss"),
    [
        (("file_path", "starts_with", "src/"), {"path": "./src/a"}, {"path": "lib/src/a"}),
        (("file_path", "regex_match", r"/key\.pem$"), {"path": "key.pem"}, {"path": "akey.pem"}),
        (("file_path", "equals", "a/B"), {"path": "a\\B"}, {"path": "a/b"}),
        (("old_text", "contains", "keep"), {"old_str": "keep"}, {"new_str": "keep"}),
        (("new_text", "not_contains", "MIT"), {"new_str": "GPL"}, {"new_str": "a mit b"}),
        (("content", "ends_with", "x"), {"old_str": "x", "new_str": "y"}, {"new_str": "xy"}),
    ],
)
def test_fields_and_operators(tmp_path, condition, hit, miss):
    policy = on("file", *condition)
    assert deciding_action(tmp_path, policy, "edit", {"path": "a", **hit}) == "deny"
    assert deciding_action(tmp_path, policy, "edit", {"path": "a", **miss}) == ""


def test_a_rule_on_a_path_holds_for_commands_and_one_on_text_does_not(tmp_path):
    keys = compile_rules(it=markdown_rule(event="file", pattern=r"\.pem$"))
    assert deciding_action(tmp_path, keys, "bash", "echo x > a.pem") == "deny"
    assert deciding_action(tmp_path, keys, "bash", "cat a.pem") == ""
    assert (
        deciding_action(tmp_path, on("file", "new_text", "not_contains", "MIT"), "bash", "touch a")
        == ""
    )


def test_events_and_tool_matcher(tmp_path):
    calls = [
        ("powershell", {"command": "x"}),
        ("view", {"path": "x"}),
        ("a-b", {"c": [{"d": "x"}]}),
    ]

    def outcomes(**keys):
        policy = compile_rules(it=markdown_rule(pattern="^x$", **keys))
        return [deciding_action(tmp_path, policy, *call) for call in calls]

    assert outcomes(event="bash") == ["deny", "", ""]
    assert outcomes(event="all") == ["deny"] * 3
    assert outcomes(event="all", tool_matcher="^VIEW$") == ["", "deny", ""]
    assert outcomes(event="all", enabled=False) == outcomes(event="file") == [""] * 3


@pytest.mark.parametrize(
    "saved",
    [
        INSTALLS.replace("\n", "\r\n").encode("utf-8-sig"),
        INSTALLS.encode("utf-16"),
        ("\n" + INSTALLS.replace("---\n", "--- \n").replace("block", "Block")).encode(),
        INSTALLS.replace("'npm", "|\n  npm").replace("force'", "force").encode(),
    ],
    ids=["windows", "utf-16", "loose", "block"],
)
def test_a_rule_is_read_however_it_was_saved(tmp_path, saved):
    policy = compile_rules(it=saved, README="# Our rules\n")
    (match,) = matching_rules(tmp_path, policy, "bash", "npm i --force")
    assert match.rule["message"] == "Resolve the conflict instead of forcing the install."
    assert match.action == "deny" and not policy.unsupported


def test_a_pattern_is_the_text_that_was_typed(tmp_path):
    policy = compile_rules(it="---\nevent: bash\npattern: 1.10\n---\n")
    assert [deciding_action(tmp_path, policy, "bash", v) for v in ("pin 1.10", "pin 1.1")] == [
        "warn",
        "",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Just words.", "must start with front matter"),
        ("---\nevent: bash\n", "must start with front matter"),
        ("---\n- a\n---\n", "set of keys"),
        ('---\nevent: bash\npattern: "a\\s"\n---\n', "line 3: .*unknown escape"),
        ("---\nevent: stop\npattern: a\n---\n", "line 2: `event: stop` is not supported"),
        ("---\nevent: bash\npattern: (a\n---\n", "line 3: the regex cannot be used"),
        (markdown_rule(event="bash"), "either `pattern` or `conditions`"),
        (markdown_rule(pattern="a"), "`event` must be given"),
        (markdown_rule(event="all", pattern=["a"]), "`pattern` must be given"),
        (markdown_rule(event="all", conditions=["a"]), "a condition has"),
        (markdown_rule(event="all", conditions=[{"field": "transcript"}]), "`field: transcript`"),
        (markdown_rule(event="bash", conditions=[{"field": "new_text", "pattern": "a"}]), "has no"),
        (
            markdown_rule(event="all", pattern="zz", priority=1),
            "`priority` is not supported. The rest",
        ),
        (markdown_rule("a" * 5000, event="all", pattern="zz"), "cut at 4,000"),
        (b"\0\1\2\xff", "it.md"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_a_faulty_file_is_named_and_the_others_stay_in_force(tmp_path, text, cause):
    policy = compile_rules(it=text, other=INSTALLS)
    (said,) = policy.unsupported
    assert said.startswith(".github/hookflows/it.md") and re.search(cause, said)
    assert deciding_action(tmp_path, policy, "bash", "npm install --force") == "deny"
