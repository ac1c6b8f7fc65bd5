"""Seeded random commands. They are analysed and never run."""

import os
import random
import shlex

import pytest

from shell.scratch import analyse, files_changed
from shell.tables import CHANGING, HARMLESS
from tierkeep.shell import TooComplex
from tierkeep.shell.programs import MODULES

pytestmark = pytest.mark.slow

PIECES = [
    *"'\"`\\$(){}[]<>|&;#*?!=~/-.,:%@ \n\0\ufdd0\ud800é²",
    *("$(", "${", "$((", "<<", "<<<", "&&", ";;", "[[", "]]", " -", " --", "''", "9" * 5000),
    *(" if ", " then ", " fi ", " do ", " done ", " case ", " in ", " esac ", " eval "),
]
PROGRAMS = " ".join(MODULES.values()).split()
WORDS = sorted({word for command in CHANGING + HARMLESS for word in command.split()})
DISGUISES = [
    "( {} )",
    "{{ {}\n}}",
    "true && {}",
    "echo $( {}\n)",
    "if true; then {}\nfi",
    "for i in 1; do {}\ndone",
    "case a in a) {}\n;; esac",
]


def mutated(chance):
    text = chance.choice(CHANGING + HARMLESS)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(["", *PIECES]) + text[at + chance.randint(0, 3) :]
    return text


def misused(chance):
    words = chance.choices([*WORDS, *PIECES, ""], k=chance.randint(0, 5))
    return shlex.join([chance.choice(PROGRAMS), *words])


def noise(chance):
    return "".join(chance.choices(PIECES + WORDS[::20], k=chance.randint(1, 15)))


@pytest.mark.parametrize("make", [mutated, misused, noise])
def test_any_text_gives_effects_or_too_complex(make, project):
    chance = random.Random(1)
    for _ in range(1500):
        text = make(chance)
        try:
            found = analyse(text, project)
        except TooComplex:
            continue
        for path in [write.path for write in found.writes] + found.folders:
            assert os.path.isabs(path), text
            os.path.realpath(path)


def test_nesting_hides_no_write_and_quoting_makes_it_text(project):
    chance = random.Random(2)
    for _ in range(300):
        text = "rm .env"
        for _ in range(chance.randint(1, 5)):
            runner = chance.choice(["sh -c {}", "eval {}", "echo {} | bash", "", "", ""])
            text = runner.format(shlex.quote(text)) or chance.choice(DISGUISES).format(text)
        assert files_changed(analyse(text, project), project) == {".env"}, text
        assert not analyse(f"echo {shlex.quote(text)}", project).writes, text
