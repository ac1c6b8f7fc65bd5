"""Dispatches each program call to its handler. Handler modules are imported on first use."""

from __future__ import annotations

import os

from tierkeep.shell.analysis import UNKNOWN, UNKNOWN_LINES, ShellScope
from tierkeep.shell.model import MAX_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.analysis import Analysis
    from tierkeep.shell.model import Action

_READERS = """
    : [ ack ag apropos arch b2sum base32 bat bc bg bzcat cal cksum clear cloc cmp col colordiff
    column comm date delta df diff diff3 dig dir dirs disown du expand expr false fg file fmt
    fold free getconf getent getopts groups hash hd help hexdump host hostname id jless jobs
    join jq kill locale locate logname look lsattr lsb_release lsblk lscpu lsof man md5 md5sum
    more netstat nl nproc nslookup numfmt od paste pbcopy pbpaste pgrep pidof ping pr printenv ps
    pstree rev seq sha1sum sha224sum sha256sum sha384sum sha512sum shasum shellcheck sleep ss stat
    strings sum sw_vers sync tac test tokei top tput true tsort tty ulimit umask unalias uname
    unexpand uptime users vdir w wait wc whatis where whereis who whoami xzcat yes zcat zgrep
    zipinfo zless
"""
# The programs that each module handles. A test checks this against the module's HANDLERS.
MODULES = {
    "inline.awk": "awk gawk mawk nawk",
    "inline.interpreters": "bun deno node nodejs perl php ruby ts-node tsx zx",
    "inline.python": "ipython py pypy python pythonw",
    "inline.sed": "sed",
    "powershell.pwsh": "powershell pwsh",
    "programs.archives": """
        7z 7za 7zz brotli bsdtar bunzip2 bzip2 compress gunzip gzip lz4 lzma pigz tar uncompress
        unlzma unpigz unxz unzip unzstd xz zip zstd
    """,
    "programs.cmd": "cmd",
    "programs.cmd_files": "attrib robocopy xcopy",
    "programs.copies": "cp install link ln mv rename rsync scp",
    "programs.downloads": "curl wget",
    "programs.editors": "ed emacs ex micro nano nvim pico red sqlite3 sudoedit vi vim",
    "programs.files": """
        chattr chgrp chmod chown dd del-cli mkdir rimraf rm rmdir shred sponge srm tee touch trash
        trash-put truncate unlink
    """,
    "programs.filters": "base64 cut egrep fgrep grep sort tr",
    "programs.find": "fd fdfind find",
    "programs.gh": "gh",
    "programs.git": "git hub",
    "programs.patches": "apply_patch applypatch patch",
    "programs.printers": """
        basename cat dirname echo head ls mktemp printf pwd readlink realpath rg tail type which
    """,
    "programs.shells": "ash bash dash fish ksh mksh sh zsh",
    "programs.wrappers": """
        asdf at batch bundle bunx busybox caffeinate chronic chrt command concurrently conda
        corepack cross-env direnv doas dotenv eatmydata entr env exec fakeroot faketime flock gosu
        hatch hyperfine ifne ionice ltrace mamba micromamba mise nice nix-shell nohup npm npx pdm
        pipenv pipx pixi pnpm poetry proxychains pyenv rbenv runuser screen script setarch setsid
        shx stdbuf strace su su-exec sudo taskset time timeout tmux torsocks toybox unbuffer unshare
        uv uvx valgrind watch winpty wsl xcrun xvfb-run yarn
    """,
    "programs.writers": """
        age ar as autoflake autopep8 biome black c++ cc clang clang++ clang-format codespell cpio
        crudini csplit dos2unix dprint eslint fallocate g++ gcc go gofmt goimports gpg gpg2 history
        iconv isort ld less mac2unix markdownlint markdownlint-cli2 mdformat mkfifo mknod mysqldump
        openssl pandoc pg_dump prettier pytest recode ruff rustc rustfmt sd setfacl shfmt shuf sops
        split ssh-keygen strip stylelint stylua taplo tree typos uniq unix2dos xmllint xxd yamlfmt
        yapf yq
    """,
    "programs.xargs": "parallel xargs",
}
_MODULE_OF = {name: module for module, names in MODULES.items() for name in names.split()}
READER_NAMES = frozenset(_READERS.split())
_OUTPUT_OPTIONS = ("-o", "--out", "--out-file", "--outfile", "--output", "--output-file")
_SYSTEM = ("/bin/", "/usr/")
# Homebrew installs GNU's tools under these names.
_GNU_NAMES = frozenset(("gcp", "gfind", "gln", "gmv", "grm", "gsed", "gtar", "gtimeout", "gxargs"))


class ProgramCall:
    """One call of a program. Its handler records the call's effects through these methods."""

    __slots__ = (
        "analysis", "args", "argv", "name", "output", "output_used", "printed_file", "scope",
        "stdin", "stdin_file", "succeeds", "wrapper",
    )  # fmt: skip

    def __init__(self, analysis: Analysis, argv: list[str], scope: ShellScope, stdin: str) -> None:
        self.analysis = analysis
        self.argv = argv
        self.name = program_name(argv[0])
        self.args = argv[1:]
        self.scope = scope
        self.stdin = stdin
        self.output = UNKNOWN_LINES
        # The file that its input comes from, and the file that it prints unchanged, as cat does.
        self.stdin_file = self.printed_file = UNKNOWN
        # A pipe, redirect or substitution may read its output.
        self.output_used = True
        # Assume exit status 0, so that `mkdir x && cd x` is known to end in x.
        self.succeeds = False
        # It only starts another program, so it is listed in `wrappers` instead of `runs`.
        self.wrapper = False

    def path(self, name: str) -> str:
        return self.analysis.locate(self.scope.cwd, name)

    def variable(self, name: str) -> str:
        value = self.analysis.variable(self.scope, name)
        return value if isinstance(value, str) else ""

    def content(self, name: str) -> str:
        if name not in ("-", "/dev/stdin", "/dev/fd/0"):
            return self.analysis.content(self.scope.cwd, name)
        return self.stdin if self.analysis.spend(len(self.stdin) // 64) else UNKNOWN_LINES

    def read_content(self, name: str) -> str:
        """Like `content`, but falls back to reading the first MAX_BYTES of the file on disk."""
        text = self.content(name)
        path = self.stdin_file if name == "-" else self.path(name)
        if text != UNKNOWN_LINES or not os.path.isfile(path) or not self.analysis.spend(4):
            return text
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                stored = file.read(MAX_BYTES)
        except OSError:
            return text
        self.analysis.spend(len(stored) // 512)
        return stored + UNKNOWN if len(stored) == MAX_BYTES else stored

    def is_incidental(self, name: str) -> bool:
        return os.path.normpath(self.path(name)) in self.analysis.incidental_files

    def exists(self, name: str) -> bool:
        path = self.path(name)
        return os.path.lexists(path) or os.path.normpath(path) in self.analysis.contents

    def write(self, action: Action, *names: str) -> None:
        for name in names:
            self.analysis.write(action, self.scope.cwd, name)

    def write_backups(self, names: list[str], suffix: str) -> None:
        """Report the backups that an edit in place leaves beside its files."""
        self.write("replace", *(name + suffix for name in names))

    def emulate(self, *argv: str) -> None:
        """Record the effects of an equivalent command, without adding it to `runs`."""
        runs = self.analysis.effects.runs
        position = len(runs)
        self.run(list(argv))
        del runs[position:]

    def mark_opaque(self) -> None:
        """Record that the program may write unknown files, and the folders that it names."""
        self.analysis.effects.opaque = True
        for word in self.args[:20] if self.analysis.budget > 0 else ():
            path = self.path(word.rpartition("=")[2])
            if word and self.analysis.spend() and os.path.isdir(path):
                self.analysis.record_folder(path)

    def chdir(self, folder: str) -> None:
        """Change this call's working folder, as `env -C` does."""
        if folder:
            path = self.path(folder)
            self.scope = self.scope.move(path if ".." in folder else os.path.normpath(path))
            self.analysis.record_folder(path)

    def run(self, argv: list[str], stdin: str = UNKNOWN_LINES, folder: str = "") -> str:
        """Analyse a program that this one starts, and return its output."""
        if not argv:
            return ""
        self.analysis.descend()
        call = ProgramCall(self.analysis, argv, self.scope, stdin)
        call.stdin_file = self.stdin_file if stdin is self.stdin else UNKNOWN
        call.chdir(folder)
        start_program(call)
        self.analysis.depth -= 1
        return call.output

    def run_shell(
        self, text: str, args: list[str] | None = None, stdin: str = UNKNOWN_LINES, folder: str = ""
    ) -> str:
        """Analyse `text` in a child shell, and return its output. `args` begin with `$0`."""
        from tierkeep.shell.bash.walker import run_script

        zero, *rest = args or ["sh"]
        variables = {name: value for name, value in self.scope.variables.items() if " " not in name}
        variables.pop("IFS", None)
        scope = ShellScope(self.scope.cwd, {**variables, "0": zero, "@": tuple(rest)})
        if folder:
            scope = scope.move(self.path(folder))
        return run_script(text, self.analysis, scope, stdin)


def program_name(word: str) -> str:
    """Normalise a program's path to its name: `/opt/GIT.EXE` to git, `python3.12` to python."""
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    if name.endswith((".exe", ".cmd", ".bat", ".com")):
        name = name[:-4]
    if name.startswith(("python", "pypy", "perl", "ruby", "php")):
        name = name.rstrip("0123456789.")
    return name[1:] if name in _GNU_NAMES else name


def start_program(call: ProgramCall) -> None:
    analysis = call.analysis
    runs = analysis.effects.runs
    position = len(runs)
    analysis.record_run(call.argv, call.scope.cwd, call.stdin)
    if call.name.startswith("git-") and _is_part_of_git(call):
        call.name, call.args = "git", [call.name[4:], *call.args]
    program, script = call.argv[0], UNKNOWN_LINES
    if "/" in program:
        script = call.content(program)
        if link_target := analysis.links.get(os.path.normpath(call.path(program))):
            call.name = program_name(link_target)
    if script != UNKNOWN_LINES:
        _start_script(call, script)
    elif call.name in _MODULE_OF:
        module = __import__(f"tierkeep.shell.{_MODULE_OF[call.name]}", fromlist=["HANDLERS"])
        module.HANDLERS[call.name](call)
    elif call.name not in READER_NAMES:
        _start_unknown(call)
    # A script of the project's own may share a known program's name.
    if "PATH" in call.scope.variables or ("/" in program and not program.startswith(_SYSTEM)):
        analysis.effects.opaque = True
    if call.wrapper:
        analysis.effects.wrappers.append(runs.pop(position))


def _start_unknown(call: ProgramCall) -> None:
    """Handle an unknown program, assuming that options such as `--output` name a written file."""
    call.mark_opaque()
    for pos, word in enumerate(call.args):
        option, equals, value = word.partition("=")
        if option in _OUTPUT_OPTIONS:
            name = value if equals else "".join(call.args[pos + 1 : pos + 2])
            # `--output json` and `-o Name=a.b` name no file.
            if "." in name and "=" not in name and not os.path.isdir(call.path(name)):
                call.write("write", name)


def _is_part_of_git(call: ProgramCall) -> bool:
    """True for `git-commit`, but not for separate programs such as `git-cliff`."""
    from tierkeep.shell.programs.git_reads import BUILT_IN

    return call.name[4:] in BUILT_IN or "git-core" in call.argv[0]


def _start_script(call: ProgramCall, script: str) -> None:
    """Follow a script that this same command has written."""
    call.mark_opaque()
    first_line = script.partition("\n")[0]
    interpreter = first_line[2:].split() if first_line.startswith("#!") else ["sh"]
    if interpreter and UNKNOWN not in first_line:
        call.output = call.run([*interpreter, *call.argv], call.stdin)
