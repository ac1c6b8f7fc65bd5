import importlib
import subprocess
import sys

import pytest

from shell.scratch import analyse, files_changed
from tierkeep.shell import MAX_BYTES, MAX_DEPTH, Context, TooComplex, effects
from tierkeep.shell.programs import MODULES


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("ls -l | wc", [["ls", "-l"], ["wc"]]),
        ("sudo env A=1 timeout 5 make test", [["make", "test"]]),
        ("bash -c 'npm test'", [["npm", "test"]]),
        ('make "$TARGET"', [["make", None]]),
        ("echo a b | xargs -n1 make", [["echo", "a", "b"], ["make", "a"], ["make", "b"]]),
        ("python3 -m tool x", [["python3", "-m", "tool", "x"]]),
    ],
)
def test_runs_lists_programs_with_wrappers_peeled(command, expected, project):
    assert [run.argv for run in analyse(command, project).runs] == expected


@pytest.mark.parametrize(
    ("command", "plain"),
    [
        ('python3 run.py tool save \'{"a": "$(b); c"}\'', True),
        ("tool save <<'END'\n$(a)\nEND", True),
        ("tool save 2>&1", True),
        ("tool save <<END\n$(a)\nEND", False),
        ("tool save > out", False),
        ("tool save < in", False),
        ("tool $(a)", False),
        ("tool $HOME", False),
        ("tool *", False),
        ("tool {a,b}", False),
        ("A=1 tool", False),
        ("env tool", False),
        ("tool; true", False),
        ("tool &", False),
        ("! tool", False),
        ("echo a | tool", False),
        ("tool\n'", False),
        ("", False),
    ],
)
def test_only_one_literal_command_is_plain(command, plain, project):
    assert analyse(command, project).plain == plain


@pytest.mark.parametrize(
    ("command", "opaque"),
    [
        ("cat a | grep b | sort > c", False),
        ("git status && git log", False),
        ("find . -name '*.py'", False),
        ("sed -n p a; awk '{ print $1 }' a", False),
        ("make", True),
        ("./ls", True),
        ("bash script.sh", True),
        ("python3 -c 'pass'", True),
        ('echo x > "$(cat target)"', True),
        ("grep -l a * | xargs rm", True),
        ("find . -name '*.pyc' -delete", True),
        ('awk "{ print > \\$1 }" a', True),
        ('eval "$(tool)"', True),
        ("sed -f script.sed a", True),
        ("declare -n r=f; rm $r", True),
    ],
)
def test_a_command_is_opaque_when_other_files_may_change(command, opaque, project):
    assert analyse(command, project).opaque == opaque


@pytest.mark.parametrize(
    ("command", "background"),
    [("make &", True), ("nohup make", True), ("sh -c 'make &'", True), ("make && make", False)],
)
def test_what_may_outlive_the_command_is_marked(command, background, project):
    assert analyse(command, project).background == background


def test_folders_are_those_entered_or_named(project):
    assert analyse("cd src && make ../docs", project).folders == [
        str(project / "src"),
        str(project / "docs"),
    ]


def test_the_lines_before_a_syntax_error_still_count(project):
    found = analyse("rm a\ngit commit -m 'oops", project)
    assert [write.path for write in found.writes] == [str(project / "a")]
    assert found.unparsed == ["git commit -m 'oops"]


@pytest.mark.parametrize(
    ("opener", "closer"),
    [("( ", " )"), ("echo $(", ")"), ("{ ", "; }"), ("echo ${a:-", "}"), ("env ", "")],
)
def test_deep_nesting_is_refused_and_less_is_not(opener, closer, project):
    def nested(depth):
        return opener * depth + "ls" + closer * depth

    assert not analyse(nested(MAX_DEPTH - 5), project).unparsed
    with pytest.raises(TooComplex, match="nested"):
        analyse(nested(MAX_DEPTH + 5), project)


def test_a_command_over_the_size_limit_is_refused(project):
    with pytest.raises(TooComplex, match="longer"):
        analyse("é" * (MAX_BYTES // 2 + 1), project)


@pytest.mark.parametrize(
    "costly",
    [
        "x=a; " + "x=$x$x; " * 60,
        "echo " + "{a,b}" * 40 + "; ",
        "for a in {1..99}; do for b in {1..99}; do for c in {1..99}; do :; done; done; done; ",
        "f() { f; f; }; f; ",
        'python3 -c \'x = "a"\n' + "x += x\n" * 60 + "'; ",
        'node -e \'x = "a";' + "x = x + x;" * 60 + "'; ",
    ],
    ids=["doubling", "braces", "loops", "recursion", "python", "node"],
)
def test_costly_work_is_cut_short_and_what_follows_still_counts(costly, project):
    found = analyse(costly + "rm .env; git push", project)
    assert (found.writes[-1].path, len(found.git)) == (str(project / ".env"), 1)


@pytest.mark.parametrize("module", MODULES)
def test_each_module_handles_the_programs_listed_for_it(module):
    handlers = importlib.import_module(f"tierkeep.shell.{module}").HANDLERS
    assert sorted(handlers) == sorted(MODULES[module].split())


def test_no_program_is_listed_twice():
    names = " ".join(MODULES.values()).split()
    assert len(names) == len(set(names))


def test_everyday_commands_import_nothing_slow(tmp_path):
    command = """
        cd src && git status | grep -v x | sort > a; rm -f *.pyc; cp a b; sed -i s/a/b/ b
        find . -name '*.md' | xargs wc; awk '{ print > "c" }' a; tar cf d a; [ -f a ] && npx tsc
        python3 -c 'print(1)'; node -e 'f(1)'; curl -o e url; gh pr list
    """
    code = (
        f"import sys; sys.path[:] = {sys.path!r}; from tierkeep.shell import Context, effects;"
        f"effects({command!r}, Context({str(tmp_path)!r}, {{}})); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-IS", "-c", code], capture_output=True, check=True)
    slow = {"collections", "dataclasses", "json", "pathlib", "re", "subprocess", "typing"}
    assert not slow.intersection(done.stdout.decode().split())


@pytest.mark.parametrize("dialect", ["bash", "powershell"])
@pytest.mark.parametrize("unit", ["ls;", "cd a;", "a\n", "a|", "a&&", "cd src;cd ..;"])
@pytest.mark.slow
def test_a_repeated_command_is_not_followed_for_ever(unit, dialect, project):
    found = effects(unit * 70_000 + "git push", Context(str(project), {}), dialect)
    assert len(found.runs) < 35_000
    assert found.git


@pytest.mark.parametrize(
    ("dialect", "ending"),
    [
        ("bash", "rm core.md; cd vault/a; rm core.md; ls"),
        ("bash", "f; f() { rm vault/a/core.md; }; f; ls"),
        ("bash", "x=a; rm $x; x=vault/a/core.md; rm $x; ls"),
        ("bash", "rm l/core.md; ln -s vault/a l; rm l/core.md; ls"),
        ("bash", "echo rm; $(echo rm) vault/a/core.md"),
        ("powershell", "rm core.md; cd vault/a; rm core.md; ls"),
        ("powershell", "f; function f { rm vault/a/core.md }; f; ls"),
        ("powershell", "$x = 'a'; rm $x; $x = 'vault/a/core.md'; rm $x; ls"),
        ("powershell", "'a' | ri; 'vault/a/core.md' | ri; ls"),
        ("powershell", "return; ls; return; ls; rm vault/a/core.md"),
    ],
)
def test_a_repeat_that_means_something_new_is_followed_again(dialect, ending, project):
    found = effects("a;" * 31_000 + ending, Context(str(project), {}), dialect)
    assert files_changed(found, project) == {"vault/a/core.md"}
