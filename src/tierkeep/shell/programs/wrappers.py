"""Programs that start other programs, such as sudo, env, timeout and `uv run`."""

from __future__ import annotations

from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall


class _Wrapper:
    """How to find the command among a wrapper's arguments. Each string lists options or words."""

    __slots__ = ("chdir", "no_command", "output", "script", "skip", "valued", "verbs")

    def __init__(
        self,
        valued: str = "",
        *,
        verbs: str = "",  # subcommands, one of which must come first
        skip: int = 0,  # operands of its own before the command
        chdir: str = "",
        script: str = "",  # options whose value is shell text
        output: str = "",  # options whose value is a file that it writes
        no_command: str = "",  # options with which it starts nothing
    ) -> None:
        self.valued = f"{valued} {chdir} {script} {output}"
        self.verbs = verbs.split()
        self.skip = skip
        self.chdir = chdir
        self.script = script
        self.output = output
        self.no_command = no_command + " --help --version"


_PLAIN = """
    busybox chronic corepack cross-env eatmydata entr fakeroot ifne nohup proxychains setsid shx
    torsocks toybox unbuffer valgrind winpty xcrun
"""
_UV = """
    --with -w --with-editable --with-requirements --python -p --project --package --extra --group
    --only-group --no-group --env-file --index --index-url --default-index --extra-index-url --from
    --config-file --cache-dir --color
"""
_CONDA = _Wrapper("-n --name -p --prefix", verbs="run", chdir="--cwd")
_NPX = "-p --package -w --workspace --filter"
_WRAPPERS = {
    **dict.fromkeys(_PLAIN.split(), _Wrapper()),
    **dict.fromkeys(("conda", "mamba", "micromamba"), _CONDA),
    **dict.fromkeys(("hatch", "pdm", "pipenv", "pixi"), _Wrapper("-e", verbs="run")),
    **dict.fromkeys(("ltrace", "strace"), _Wrapper("-e -p -s -u -E -P", output="-o")),
    **dict.fromkeys(("runuser", "su"), _Wrapper("-u -s -g", script="-c --command")),
    **dict.fromkeys(("faketime", "gosu", "setarch", "su-exec"), _Wrapper(skip=1)),
    **dict.fromkeys(("asdf", "pyenv", "rbenv"), _Wrapper(verbs="exec")),
    "nix-shell": _Wrapper(script="--run --command"),
    "screen": _Wrapper("-S -c -t -T", no_command="-ls -list -r -X"),
    "unshare": _Wrapper(chdir="-w --wd"),
    "bundle": _Wrapper(verbs="exec"),
    "bunx": _Wrapper(_NPX),
    "caffeinate": _Wrapper("-t -w"),
    "chrt": _Wrapper(skip=1, no_command="-p"),
    "command": _Wrapper(no_command="-v -V"),
    "direnv": _Wrapper(verbs="exec", skip=1),
    "doas": _Wrapper("-u -C"),
    "dotenv": _Wrapper("-e -f --file -v"),
    "env": _Wrapper("-u --unset -a --argv0", chdir="-C --chdir", script="-S --split-string"),
    "exec": _Wrapper("-a"),
    "flock": _Wrapper("-w --timeout --wait -E", skip=1, script="-c --command"),
    "ionice": _Wrapper("-c --class -n --classdata", no_command="-p"),
    "mise": _Wrapper(verbs="exec x", chdir="-C --cd"),
    "nice": _Wrapper("-n --adjustment"),
    "npm": _Wrapper(_NPX + " --prefix", verbs="exec x", script="-c --call"),
    "npx": _Wrapper(_NPX, script="-c --call"),
    "pipx": _Wrapper("--spec --python --index-url --pip-args", verbs="run"),
    "pnpm": _Wrapper(_NPX, verbs="exec dlx", chdir="-C --dir"),
    "poetry": _Wrapper("-P --project", verbs="run", chdir="-C --directory"),
    "script": _Wrapper(skip=1, script="-c --command"),
    "stdbuf": _Wrapper("-i -o -e --input --output --error"),
    "sudo": _Wrapper(
        "-u --user -g --group -p -h -C -r -t -T -U", chdir="-D --chdir", no_command="-l"
    ),
    "taskset": _Wrapper(skip=1, no_command="-p"),
    "time": _Wrapper("-f --format", output="-o --output"),
    "timeout": _Wrapper("-k --kill-after -s --signal", skip=1),
    "uv": _Wrapper(_UV, verbs="run", chdir="--directory"),
    "uvx": _Wrapper(_UV, chdir="--directory"),
    "watch": _Wrapper("-n --interval"),
    "wsl": _Wrapper("-d --distribution -u --user", chdir="--cd", no_command="-l --list --status"),
    "xvfb-run": _Wrapper("-s --server-args -n -f -e"),
    "yarn": _Wrapper(verbs="exec dlx", chdir="--cwd"),
}
# These may fetch or build packages before they start the command.
_INSTALLERS = ("bunx", "npm", "npx", "pipx", "pnpm", "uv", "uvx", "yarn")
_DETACHERS = ("nohup", "screen", "setsid")
_OPTIONS_ANYWHERE = ("nix-shell", "script", "su")
# yarn and pnpm start a package's program when its name is not one of their own commands.
_PACKAGE_PROGRAMS = "biome dprint eslint markdownlint node prettier rimraf shx"


def _unwrap(call: ProgramCall) -> None:
    wrapper = _WRAPPERS[call.name]
    options = ParsedArgs(
        call.args, wrapper.valued, stop_at_operand=call.name not in _OPTIONS_ANYWHERE
    )
    command = options.operands
    if call.name == "uv" and command[:2] == ["tool", "run"]:
        command = command[1:]
    implied = call.name in ("pnpm", "yarn") and "".join(command[:1]) in _PACKAGE_PROGRAMS.split()
    if wrapper.verbs and not implied:
        if not command or command[0] not in wrapper.verbs:
            call.mark_opaque()
            return
        command = _more_options(options, wrapper, command[1:])
    if call.name == "dotenv" and command[:1] in (["set"], ["unset"]):
        call.write("write", options.value("-f --file") or ".env")
        return
    if call.name == "script" or (call.name == "flock" and _is_new_lock(call, command)):
        call.write("write", *command[:1])
    if wrapper.skip:
        command = _more_options(options, wrapper, command[wrapper.skip :])
    if options.has(wrapper.no_command):
        return
    if call.name == "sudo" and options.has("-e --edit"):
        command = ["sudoedit", *command]
    elif call.name == "su" or (call.name == "sudo" and not command):
        command = ["sh"]
    call.write("write", *options.values(wrapper.output))
    call.chdir(options.value(wrapper.chdir))
    call.analysis.effects.opaque |= call.name in _INSTALLERS
    call.analysis.effects.background |= call.name in _DETACHERS
    _launch(call, options, options.value(wrapper.script), _apply_assignments(call, command))


def _is_new_lock(call: ProgramCall, command: list[str]) -> bool:
    return len(command) > 1 and not call.exists(command[0])


def _more_options(options: ParsedArgs, wrapper: _Wrapper, args: list[str]) -> list[str]:
    more = ParsedArgs(args, wrapper.valued, stop_at_operand=True)
    options.given += more.given
    return more.operands


def _apply_assignments(call: ProgramCall, command: list[str]) -> list[str]:
    for pos, word in enumerate(command):
        name, equals, value = word.partition("=")
        if equals and name.isidentifier():
            call.scope = call.scope.assign(name, value)
        elif word != "--" and (call.name, word) not in (("dotenv", "run"), ("env", "-")):
            return command[pos:]
    return []


def _launch(call: ProgramCall, options: ParsedArgs, script: str, command: list[str]) -> None:
    call.wrapper = bool(script or command)
    if script:
        rest = command if call.name == "env" else []
        text = f'{script} "$@"' if rest else script
        call.output = call.run_shell(text, ["sh", *rest], call.stdin)
    elif call.name in ("watch", "wsl") and not options.has("-x -e --exec"):
        call.output = call.run_shell(" ".join(command), stdin=call.stdin)
    elif command:
        if call.name == "uv" and options.has("-m --module"):
            command = ["python", "-m", *command]
        elif call.name == "uv" and (command[0].endswith((".py", "-")) or options.has("--script")):
            command = ["python", *command]
        elif call.name in _INSTALLERS:
            # A package may be pinned: `prettier@3`, `ruff==0.6`.
            name = command[0][:1] + command[0][1:].partition("@")[0].partition("==")[0]
            command = [name, *command[1:]]
        call.output = call.run(command, call.stdin)


def _scripts_as_operands(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, "-n --names -s -t -c -r --runs -w --warmup -x -y -F -e")
    operands = options.operands
    call.mark_opaque()
    if call.name == "tmux":
        call.analysis.effects.background = True
        starts = "".join(operands[:1]).startswith(("new", "run", "send", "split"))
        keys = " ".join(word for word in operands[1:] if word not in ("Enter", "C-m"))
        operands = [keys] if starts else []
    for text in operands:
        call.run_shell(text)


def _schedule(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, "-f -q -t")
    if not options.has("-l -r -d -c"):
        call.analysis.effects.background = True
        call.mark_opaque()
        call.run_shell(call.content(options.value("-f") or "-"))


HANDLERS = {
    **dict.fromkeys(_WRAPPERS, _unwrap),
    **dict.fromkeys(("concurrently", "hyperfine", "tmux"), _scripts_as_operands),
    **dict.fromkeys(("at", "batch"), _schedule),
}
