"""Workflows as they compile, and their steps in real shells."""

import json
import time

import pytest
import yaml

from support.project import CHECKOUT
from support.requirements import require_program
from tierkeep.install import policy_compiler
from tierkeep.rules.scripts import expressions, selection, workflow_runner
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import pretty_json

NAME = ".github/hookflows/w.yml"
SOUND = b"on: file\nsteps: [{run: 'true'}]\n"
ODD = "a  b'\"; touch ran; $(touch ran) `touch ran` $HOME * \\ \\n ’ ” é"
ODD += "\nEOF\n'@\n\"@\nTIERKEEP_END\nz"
V = "${{ event.file.content }}"


def compiled(text):
    rules = {NAME: text.encode(), ".github/hookflows/z.yml": SOUND}
    policy = policy_compiler.compile_policy(b"version: 1\n", rules)
    *mine, other = policy["parts"]["workflows"]
    assert other["name"] == "z"
    return mine, policy.get("unsupported", [])


def run(folder, steps, content=ODD, **more):
    workflows, unsupported = compiled(yaml.safe_dump({"on": "file", "steps": steps, **more}))
    assert unsupported == []
    event = {"lifecycle": "pre", "file": {"path": "a.txt", "action": "edit", "content": content}}
    runner = workflow_runner.WorkflowRunner(Repo(str(folder)), time.time() + 300)
    runner.run(selection.select_jobs(workflows, [event], str(folder), False))
    return "\n".join(failure.message for failure in runner.failures)


POSIX = {
    f"printf %s {V}": "@",
    f"printf %s x{V}.y": "x@.y",
    f"printf %s%s eval {V}": "eval@",
    f'printf %s "it\'s {V}s"': "it's @s",
    f"printf %s '$a \"{V}\" `b`'": '$a "@" `b`',
    f"printf %s \"$(printf %s '{V}')\"": "@",
    f'printf %s "$(printf %s {V})"': "@",
    f'printf %s "`printf %s {V}`"': "@",
    f'x={V}; printf %s "${{none:-$x}}"': "@",
    f'printf %s "\\{V} ${V}"': "\\@ $@",
    f"# it's {V}\nprintf %s {V}": "@",
    f'printf %s "$(case a in a) printf %s {V};; esac)"': "@",
    f"x=1; cat <<EOF\n$x '{V}'\nEOF": "1 '@'\n",
    f"cat <<'EOF' | cat\n$x `y` \\ {V}\nEOF\nprintf %s {V}": "$x `y` \\ @\n@",
    f'cat <<-"A B"\n\t{V}\n\tA B': "@\n",
    f"cat <<'A'; cat <<B\nit's $x\nA\n{V}\nB": "it's $x\n@\n",
    f"printf %s \"$(cat <<'A'\n{V}\nA\n)\"": "@",
    f"sh -c 'printf %s \"$1\"' - {V}": "@",
}
BASH = {f"printf %s $'\\t{V}\\''": "\t@'", f"cat <<< {V}": "@\n"}
PWSH = {
    V: "@",
    f"(Write-Output {V}.bak)": "@.bak",
    f'"it\'s {V}:s"': "it's @:s",
    f"'$a `n \"{V}\" it''s'": '$a `n "@" it\'s',
    f"\"$('{V}' + (1))\"": "@1",
    f"@'\n$a\n\"@ {V}\n'@": None,
    f"@\"\n'{V}' $(1)\n\"@": "'@' 1",
    f"<# it's #> '{V}' # it's": "@",
    "${{ 1000 }} -gt 200": "True",
}


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_value_is_data_wherever_it_stands(tmp_path, shell):
    cases = {**POSIX, **(BASH if shell == "bash" else {})}
    steps = [{"run": f"exec >{at}\n{text}", "shell": shell} for at, text in enumerate(cases)]
    assert run(tmp_path, steps) == ""
    printed = {text: (tmp_path / str(at)).read_text() for at, text in enumerate(cases)}
    assert printed == {text: wanted.replace("@", ODD) for text, wanted in cases.items()}
    assert not (tmp_path / "ran").exists()


@pytest.mark.pwsh
def test_a_value_is_data_in_powershell_which_is_told_from_the_script(tmp_path):
    require_program("pwsh")
    lines = [
        f"$x = {text}\nSet-Content -NoNewline -Path {at} -Value $x" for at, text in enumerate(PWSH)
    ]
    said = run(tmp_path, [{"run": "\n".join([*lines, "Write-Host 'No, é.'; exit 3"])}])
    assert "status 3:\nNo, é." in said
    for at, wanted in enumerate(PWSH.values()):
        expected = wanted.replace("@", ODD) if wanted else f'$a\n"@ {ODD}'
        assert (tmp_path / str(at)).read_text() == expected
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "script",
    ["[ $(( @ + 1 )) = 8 ]", "(( @ == 7 ))", '[[ "@" -gt 6 ]]', "[[ 6 -lt @ ]]", "let x=@"],
)
def test_arithmetic_takes_only_a_whole_number(tmp_path, script):
    steps = [{"run": script.replace("@", V)}]
    assert run(tmp_path, steps, "7") == ""
    assert "not a whole number" in run(tmp_path, steps, "a[$(touch ran)]")
    assert not (tmp_path / "ran").exists()


def test_a_large_value_fits_in_a_script_and_is_named_as_too_long_for_env(tmp_path):
    large = "x" * 500_000 + "\n\n"
    assert run(tmp_path, [{"run": f"printf %s {V} > out"}], large) == ""
    assert (tmp_path / "out").read_text() == large
    assert "TEXT is too long" in run(tmp_path, [{"run": "true"}], large, env={"TEXT": V})


def test_steps_follow_their_conditions_folders_and_variables(tmp_path):
    (tmp_path / "sub").mkdir()
    steps = [
        {"id": "soft", "run": "exit 1", "continue-on-error": True},
        {"if": "steps.soft.outcome == 'failure'", "run": "echo $B > b", "working-directory": "sub"},
        {"if": "${{ endsWith(event.file.path, '.ts') }}", "run": "touch ts"},
        {"name": "no", "run": """echo '{"permissionDecision": "deny"}'"""},
        {"run": "touch later"},
        {"if": "failure()", "run": "echo $C > failed", "env": {"C": "${{ env.B }}3"}},
    ]
    assert 'step "no" said' in run(tmp_path, steps, env={"A": 1, "B": "${{ env.A }}2"})
    assert (tmp_path / "sub/b").read_text() + (tmp_path / "failed").read_text() == "12\n123\n"
    assert not (tmp_path / "ts").exists() and not (tmp_path / "later").exists()
    assert "not a folder" in run(tmp_path, [{"run": "true", "working-directory": "gone"}])
    assert "printed more than" in run(tmp_path, [{"run": "yes"}])
    assert "did not finish" in run(tmp_path, [{"if": f"fromJSON({V})", "run": "true"}])


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("'It''s' == 'IT''S' && !null", True),
        ("event.n > 200 && event.n <= '300' && event.gone.deeper == null", True),
        ("event.gone || 'else'", "else"),
        ("join(event.files.*.path, ' ')", "a b"),
        ("contains(event.files.*.path, 'A') && !contains(event.files.*.path, 'ab')", True),
        ("event['files'][1].path", "b"),
        ("format('{{{0}}} {1}', 1.0, true)", "{1} true"),
        ("fromJSON(toJSON(event)).n", 300),
        ("startsWith('abc', 'B') || 1 == 2 && true", False),
    ],
)
def test_expressions_have_the_values_that_they_have_on_github(source, wanted):
    event = {"n": 300, "files": [{"path": "a"}, {"path": "b"}]}
    assert expressions.evaluate(source, {"event": event}) == wanted


@pytest.mark.parametrize(
    ("filters", "fires", "quiet"),
    [
        ("paths: ['*.json']", "a.json", "c/a.json"),
        ("paths: ['**/*.env*']", ".env.local", "env"),
        ("paths: ['**/secrets/**']", "a/secrets/b/c", "secrets2/b"),
        ("paths: ['src/**/*.{ts,tsx}']", "src/a.tsx", "src2/a.ts"),
        ("paths: ['**.js']", "a/b.js", "a/b.jsx"),
        ("paths: ./docs/", "docs/a/b", "a/docs/b"),
        ("paths: ['v?/[ab].txt']", "v1/a.txt", "v1/c.txt"),
        ("paths: ['src/**', '!src/gen/**']", "src/a", "src/gen/a"),
        ("paths-ignore: ['**/*.md']", "a.py", "a.md"),
    ],
)
def test_globs_match_whole_paths_from_the_root(filters, fires, quiet):
    workflows, _ = compiled(f"on:\n  file:\n    {filters}\nsteps: [{{run: x}}]")
    events = [{"lifecycle": "pre", "file": {"path": p, "action": "edit"}} for p in (fires, quiet)]
    assert [job.event for job in selection.select_jobs(workflows, events, "/r", False)] == events[
        :1
    ]


STEP = "on: file\nsteps:\n- "


@pytest.mark.parametrize(
    ("text", "named", "runs"),
    [
        (STEP + "uses: a/b", "line 3: `uses` is not supported", False),
        (STEP + "{run: x, shell: cmd}", "`shell: cmd` is not supported", False),
        (STEP + "{run: x, if: transcript_count('a') == 0}", "`transcript_count()`", False),
        (STEP + "run: echo ${{ event.file.pth }}", "Did you mean `path`?", False),
        (STEP + "run: echo ${{ secrets.A }}", "`secrets` is not supported", False),
        (STEP + "run: echo ${{ steps.a.outputs.b }}", "`outputs` is not supported", False),
        (STEP + "run: echo ${{ event.cwd", "not closed", False),
        (STEP + "run: echo ${{ " + "(" * 50 + "1" + ")" * 50 + " }}", "nested more", False),
        (STEP + f'run: eval "echo {V}"', "`eval`, where its value would run", False),
        (STEP + f"run: bash -e -c 'cd a; echo {V}'", "`bash`, where", False),
        (STEP + f"run: |\n    python3 - <<'E'\n    print('{V}')\n    E", "`python3`, where", False),
        (STEP + f'run: Invoke-Expression "a {V}"', "`Invoke-Expression`", False),
        (STEP + "{run: x, timeout: soon}", "whole number of seconds", False),
        (STEP + "just text", "must be a set of keys", False),
        ("on: {file: {path: [a]}}\nsteps: [{run: x}]", "Did you mean `paths`?", False),
        ("on: schedule\nsteps: [{run: x}]", "`schedule` is not supported", False),
        ("on: {tool: }\nsteps: [{run: x}]", "needs a `name`", False),
        ("on: file", "needs from 1 to 50 `steps`", False),
        ("on: [", "line 1", False),
        ("- a", "must be a set of keys", False),
        ("", "needs `on`", False),
        (STEP + "{run: x, timeout: 60}", "cut to 20 seconds", True),
        ("concurrency: {group: a}\n" + STEP + "run: x", "`concurrency`", True),
        ("on: {hooks: {types: [sessionEnd, agentStop]}}\nsteps: [{run: x}]", "`sessionEnd`", True),
        ("on: {tool: {name: view, lifecycle: post}}\nsteps: [{run: x}]", "only reads", True),
    ],
)
def test_what_is_not_supported_is_named_and_the_other_files_stay_in_force(text, named, runs):
    workflows, [unsupported] = compiled(text)
    assert unsupported.startswith(NAME) and named in unsupported
    assert bool(workflows) == runs == ("does not run" not in unsupported)


@pytest.mark.external
def test_every_ready_rule_can_be_switched_on_and_compiles_to_what_prettier_leaves_alone(bare):
    names = [path.stem for path in (CHECKOUT / "hooks/rules").iterdir()]
    policy = policy_compiler.compile_policy(json.dumps({"rules": names}).encode())
    assert "unsupported" not in policy and len(policy["parts"]["workflows"]) == 4
    bare.write("policy.json", pretty_json.dump(policy))
    assert bare.run(require_program("prettier"), "--check", "policy.json").returncode == 0
