"""A team's regular expressions: Go's syntax, `re`'s answers, and no runaway search."""

import random
import re

import pytest

from tierkeep.rules.compiler.regex_compiler import compile_regex
from tierkeep.rules.regex import Searcher

ATOMS = ["a", "b", "B", "ab", "é", " ", ".", r"\w", r"\W", r"\s", r"\d", "[^a]", "[a-c1]", r"\n"]
ANCHORS = ["^", "$", r"\b", r"\A", r"\Z"]


def finds(pattern, text):
    return Searcher().search(compile_regex(pattern), text)


def random_regex(rng, depth=0):
    parts = []
    for _ in range(rng.randint(1, 3)):
        if depth < 2 and rng.random() < 0.3:
            branches = "|".join(random_regex(rng, depth + 1) for _ in range(rng.randint(1, 3)))
            part = f"({rng.choice(['', '?:', '?s:', '?m:', '?-i:'])}{branches})"
        else:
            part = rng.choice(ATOMS + ANCHORS)
        parts.append(part + rng.choice(["", "", "*", "+?", "?", "{2,3}"]) * (part not in ANCHORS))
    return "".join(parts)


def test_it_finds_what_re_finds():
    rng, found = random.Random(5), 0
    for _ in range(1500):
        pattern = random_regex(rng)
        ours = compile_regex(pattern)
        assert "tree" in ours
        for _ in range(8):
            text = "".join(rng.choices("aabBÉ1 \n", k=rng.randint(0, 6)))
            expected = bool(re.search(pattern, text, re.IGNORECASE))
            assert Searcher().search(ours, text) == expected, (pattern, text)
            found += expected
    assert 3000 < found < 9000


@pytest.mark.parametrize(
    ("pattern", "hit", "miss"),
    [
        (r"\Qa.b(\E+", "a.b((", "axb("),
        (r"end\z", "the end", "end\n"),
        (r"^[[:alpha:]_]+[[:digit:]]$", "a_b1", "a-b1"),
        (r"^[^[:space:]]+$", "ab", "a b"),
        (r"x(?-i)A|B", "XA", "xa b"),
        (r"(a(?s).)b.c", "a\nb-c", "a\nb\nc"),
        (r"(?U)(?<word>a+)\x{263A}", "a☺", "a"),
        (r"^\p{L}\pN$", "é1", "11"),
        (r"a{,2}", "a{,2}", "aa"),
        (r"[]|(]x[a[]", "(x[", "xa"),
        (r"push(?!.*--dry-run)", "PUSH a", "push --dry-run"),
        (r"(\w+) \1", "no no", "no so"),
    ],
)
def test_syntax(pattern, hit, miss):
    assert finds(pattern, hit) and not finds(pattern, miss)


def test_what_backtracks_without_end_in_re_is_decided():
    assert not finds(r"(a+)+$", "a" * 200_000 + "!")
    assert finds(r"^(a|aa)+!.*b.*c", "a" * 200_000 + "!bc")


def test_an_expression_with_more_states_than_are_kept_is_still_right():
    text = "".join(random.Random(1).choices("ab", k=9000))
    assert finds("a[ab]{13}c", f"{text}a{'b' * 13}c")
    assert not finds("a[ab]{13}c", f"{text}{'b' * 14}c")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(a", "missing"),
        (r"\p{Greek}", "Unicode class"),
        ("\bnpm", "single quotes"),
        ("a" * 5001, "longer than"),
        ("(" * 2000 + ")" * 2000, "nested"),
        ("a{99999999999}", "repeats"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_no_expression_is_refused(pattern, cause):
    with pytest.raises(ValueError, match=cause):
        compile_regex(pattern)
