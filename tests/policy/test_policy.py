import json
import random

import pytest

from support.project import CHECKOUT
from tierkeep.hosts import pack_layout
from tierkeep.install.policy_compiler import compile_policy
from tierkeep.policy.model import Policy
from tierkeep.workspace.errors import Refusal

DEFAULT = (CHECKOUT / "safety/policy.yml").read_bytes()
BOMB = "a: &a [x, x, x]\n" + "".join(
    f"{n}: &{n} [*{m}, *{m}, *{m}]\n"
    for m, n in zip("abcdefghijklmno", "bcdefghijklmnop", strict=True)
)


def meaning(source):
    return {key: value for key, value in compile_policy(source).items() if key != "source"}


@pytest.mark.parametrize("source", [b"", b"# No\nprotected:\nmemory:\n  root: .\\data\\agents\\\n"])
def test_a_key_that_is_left_out_keeps_its_first_default(source):
    assert meaning(source) == meaning(pack_layout.for_upgrade(DEFAULT))


@pytest.mark.parametrize(
    "source",
    [
        b"\xef\xbb\xbf" + DEFAULT.replace(b"\n", b"\r\n"),
        DEFAULT.decode().encode("utf-16"),
        b"# caf\xe9\n" + DEFAULT,
    ],
    ids=["bom-crlf", "utf-16", "cp1252"],
)
def test_it_means_the_same_however_it_was_saved(source):
    assert meaning(source) == meaning(DEFAULT)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("version: 2\nnew: 1", "newer than this Tierkeep"),
        ("\nmemory:\n  limit: 1", "line 3: `memory` has no key `limit`. Did you mean `limits`?"),
        ("memory: {limits: {core: 5 KB}}", "`memory.limits.core` must be a whole number"),
        ("memory: {limits: {core: 5}}", "less than the minimum of 512"),
        ("memory: {root: ../up}", "inside the repository"),
        ("memory: {root: /etc}", "inside the repository"),
        ("memory: {root: .git/a}", "inside the repository"),
        ("protected: a", "`protected` must be a list"),
        ("protected:\n  - a\n  - 2024", "line 3: `protected.1` must be text, in quotes"),
        ("protected:\n  - *.pem", "line 2: .* in quotes"),
        ("exempt:\n  - !a.pem", "line 2: .* in quotes"),
        ("protected: [a]\nprotected: [b]", "line 2: `protected` is given twice"),
        ("protected: ['src\\keys']", "forward slashes"),
        ("protected: ['#a']", "matches nothing"),
        ("protected: ['*a*a*a*a*a*a*a']", "more than 6 stars"),
        ("git:\n\tguard: false", "not tabs"),
        ("git: {allow: [git pull]}", "a subcommand alone"),
        ("version:\xa01\ngit: {}", "no-break space"),
        ("version: '1'", "must be 1, without quotes"),
        ("- a", "must be a set of keys"),
        ("constitution:", "`constitution` must be a set of keys"),
        ("changes:", "`changes` must be a set of keys"),
        ("a: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        ("a: &a [*a]", "holds itself"),
        (BOMB, "more than 20,000 values"),
        ("[" * 5000, "more than 20 levels"),
        ("#" * 500_001, "larger than 500,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(source, said):
    with pytest.raises(Refusal, match=said):
        compile_policy(source.encode())


def test_a_pattern_protects_what_git_would_ignore(bare):
    chance = random.Random(1)
    names = ["a", "ab", "b.md", "a b", "x"]
    pieces = [*names, "*", "**", "*.md", "a*", "*b*", "a*b", "?", "[ab]", "[!a]*"]
    paths = sorted({"/".join(chance.choices(names, k=chance.randint(1, 3))) for _ in range(200)})
    for _ in range(60):
        middle = "/".join(chance.choices(pieces, k=chance.randint(1, 3)))
        pattern = chance.choice(["", "/"]) + middle + chance.choice(["", "/"])
        policy = Policy(compile_policy(json.dumps({"protected": [pattern]}).encode()))
        bare.write(".gitignore", pattern + "\n")
        ignored = bare.run("git", "check-ignore", "--stdin", stdin="\n".join(paths)).stdout
        assert [path for path in paths if policy.rule_for(path)] == ignored.splitlines(), pattern


def test_check_reports_a_stale_compiled_policy_and_fix_mends_it(project):
    assert project.tierkeep("check").returncode == 0
    project.set_policy("protected: [/a]\n")
    done = project.tierkeep("check")
    assert done.returncode == 1 and "check --fix" in done.stdout
    assert project.launcher("check", "--fix").returncode == 0
    project.set_policy("protected: [/a]\r\n".encode("utf-16"))
    assert project.tierkeep("check").returncode == 0
