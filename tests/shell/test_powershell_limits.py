"""Any text gives an answer, in bounded work and without slow imports."""

import importlib
import random
import subprocess
import sys
from pathlib import Path

import pytest

import tierkeep
from shell.test_powershell_cases import CHANGING, HARMLESS, analyse
from shell.test_powershell_programs import PUSHES, WRITES
from tierkeep.shell import TooComplex
from tierkeep.shell.powershell import cmdlets

PIECES = [
    *"(){}[]'\"`$@|&;,.:=<>#*?-+!%\\/ \n\r\t“’–\ud800\ufdd0²٣",
    *("$(", "@(", "@{", "@'\n", "\n'@", "::", "..", "$_", "$null", "-1", "0", "()", "''", "@()"),
]
NESTINGS = [
    ("(", ")"),
    ('"$(', ')"'),
    ("& {", "}"),
    ("if ($x) {", "}"),
    ("1 | % {", "}"),
    ("foreach ($a in 1, 2) {", "}"),
    ("while ($x) {", "}"),
    ("try {", "} catch {}"),
    ("@{ a = ", "}"),
    ("$a = ", ""),
]


def mutations(seed, count):
    chance = random.Random(seed)
    sources = CHANGING + HARMLESS + PUSHES + WRITES
    for _ in range(count):
        text = chance.choice(sources)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text) + 1)
            piece = chance.choice(
                [chance.choice(PIECES), chance.choice(chance.choice(sources).split())]
            )
            text = text[:at] + piece + text[at + chance.choice((0, 0, 1, 5)) :]
        yield text


@pytest.mark.parametrize("seed", range(4))
def test_damaged_commands_never_crash_it(seed, project):
    for text in mutations(seed, 500):
        found = analyse(text, project)
        assert all(Path(write.path).is_absolute() for write in found.writes), text


@pytest.mark.parametrize(("opener", "closer"), NESTINGS)
def test_nesting_is_followed_up_to_the_limit(opener, closer, project):
    assert analyse(opener * 95 + "git push" + closer * 95, project).git
    with pytest.raises(TooComplex):
        analyse(opener * 105 + "git push" + closer * 105, project)


@pytest.mark.parametrize(
    "prelude",
    [
        "$a = 'xx'" + "; $a += $a" * 80,
        "$a = 1, 2" + "; $a = $a, $a" * 80 + "; rm $a",
        "1..200 | % { 1..200 | % { 1..200 | % { 1..200 } } }",
        "while ($true) { $i++ }",
        "function f { f; f }; f",
        "'" + "a" * 60 + "!' -match '(a+)+$'",
        "1 > @a",
        "1" + " + 1" * 5000,
        "$a" + ".b" * 5000,
        "if ($x) { cd a }; " * 100,
    ],
    ids=lambda prelude: prelude[:30],
)
def test_endless_work_is_cut_short_and_what_follows_is_still_judged(prelude, project):
    assert analyse(prelude + "; git push", project).git


def test_every_cmdlet_and_alias_has_a_handler():
    for module, names in cmdlets.MODULES.items():
        table = importlib.import_module(f"{cmdlets.__name__}.{module}").CMDLETS
        assert sorted(table) == sorted(names.split())
    assert all(map(cmdlets.find, cmdlets.ALIASES.values()))


def test_everyday_commands_import_nothing_slow(project):
    program = f"""
import sys
sys.path.insert(0, {str(Path(tierkeep.__file__).parent.parent)!r})
from tierkeep.shell import Context, effects
effects(sys.argv[1], Context({str(project)!r}, {{}}), "powershell")
print(*{{"re", "json", "typing", "dataclasses", "pathlib", "collections"}} & {{*sys.modules}})
"""
    command = "cd src; gci *.py | ? { $_.Name -like 'a*' } | rm; git status > a; cmd /c dir"
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-c", program, command], capture_output=True, check=True
    )
    assert done.stdout.split() == []
