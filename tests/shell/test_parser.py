"""Compares the parser with shfmt's, which was written independently."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from shell.scratch import commands
from shell.tables import CHANGING, HARMLESS
from tierkeep.shell.bash import syntax
from tierkeep.shell.bash.parser import parse

SHFMT = shutil.which("shfmt", path=os.path.dirname(sys.executable)) or shutil.which("shfmt")
TRICKY = commands(r"""
    a | b | c⏎git commit 2>&1
    a &&⏎b ||⏎# note⏎c |⏎d
    a b\⏎c \⏎ d
    echo a#b #c
    echo { } if then done; echo ]]
    echo "a $(b "c $(d)") `e \`f\``"
    echo $(case a in a) b ;; (c|d) e ;& *) ;; esac)
    echo $( (a); b ) $(( (1 + 2) * $(c) ))
    echo ${a:-"}"} ${b//\}/$(c)} ${#d[@]} "${e:+'f'}"
    echo $(# a )⏎b)
    a=(b [1]=$(c)⏎# note⏎d) e+=f g[1+1]=h
    2>a 3<&0 b 4 >c d<e
    cat <<A | cat <<-'B' && c⏎$(a)⏎A⏎$(b)⏎B⏎d
    a "$(cat <<'END'⏎it's )⏎END⏎)" b
    if a; then b; elif c; then d; else e; fi > f
    for a do b; done; for a in; do b; done
    select a in b; do c; done
    while a; do { b; } done
    [[ a =~ ^(b|c)$ && ( -n $(d) || e < f ) ]]
    function a() ( b ); c-d() { e; } >f
    diff <(a) >(b) |& c
    ! a | b; time c
    ls @(a|b) !(c)
""")
REFUSED = commands(r"""
    echo 'a
    echo "a
    echo $(a
    echo `a
    echo ${a
    a |
    a && && b
    ; a
    a >
    (a
    a)
    { a }
    if a; then b
    for a in b; c; done
    case a in b) c
    [[ a
    a (b)
""")


def shfmt(text):
    if not SHFMT:
        pytest.skip("shfmt is not installed")
    argv = [SHFMT, "--to-json", "-ln", "bash"]
    done = subprocess.run(argv, input=text.encode(), capture_output=True)
    return None if done.returncode else json.loads(done.stdout)


def their_shape(node):
    """The number of words in each simple command, and a -1 for each redirect."""
    if isinstance(node, list):
        return [count for child in node for count in their_shape(child)]
    if not isinstance(node, dict):
        return []
    own = [-1] * len(node.get("Redirs", []))
    if node.get("Type") in ("CallExpr", "DeclClause"):
        own.append(len(node.get("Args", [])) + (node["Type"] == "DeclClause"))
    return [count for count in own if count] + their_shape(list(node.values()))


def our_shape(node):
    if isinstance(node, (list, tuple)):
        return [count for child in node for count in our_shape(child)]
    own = [-1] if isinstance(node, syntax.IoRedirect) else []
    if isinstance(node, syntax.SimpleCommand) and node.words:
        own = [len(node.words)]
    fields = getattr(node, "__slots__", ())
    return own + [count for name in fields for count in our_shape(getattr(node, name))]


@pytest.mark.parametrize("text", TRICKY + CHANGING[:100] + HARMLESS[:40])
def test_commands_and_redirects_are_those_that_shfmt_finds(text):
    tree, unparsed = parse(text)
    assert not unparsed
    assert sorted(our_shape(tree)) == sorted(their_shape(shfmt(text)))


@pytest.mark.parametrize("text", REFUSED)
def test_what_shfmt_refuses_is_left_unparsed(text):
    assert shfmt(text) is None
    assert parse(text)[1]
