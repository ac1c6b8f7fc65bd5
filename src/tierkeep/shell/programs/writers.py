"""Programs that write to a file named by an option, or by an operand in a fixed place."""

from __future__ import annotations

import os

from tierkeep.shell.programs.options import ParsedArgs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.programs import ProgramCall

_ALL = slice(None)
_AFTER_FIRST = slice(1, None)
_SECOND = slice(1, 2)


class _Writer:
    """Which files a program writes. Each string is a space-separated list of options or words."""

    __slots__ = ("formats", "opaque", "operands", "output", "unless", "valued", "verbs", "when")

    def __init__(
        self,
        output: str = "",  # options whose value is a file that it writes
        *,
        valued: str = "",  # other options with a value, where it could be taken for an operand
        operands: slice = slice(0),  # the operands that it writes
        when: str = "",  # it writes those only with one of these options
        unless: str = "",  # and with none of these
        verbs: str = "",  # subcommands that are no operand; without `when`, one is needed
        opaque: bool = True,  # it may write other files too
        formats: bool = False,  # it changes only layout
    ) -> None:
        self.output = output
        self.valued = f"{output} {valued}"
        self.operands = operands
        self.when = when
        self.unless = unless + " --help --version"
        self.verbs = verbs.split()
        self.opaque = opaque
        self.formats = formats


def _formatter(when: str = "", unless: str = "", valued: str = "", verbs: str = "") -> _Writer:
    valued += " --config --exclude --extend-exclude --ignore-path --stdin-filename --style"
    return _Writer(
        operands=_ALL, when=when, unless=unless, valued=valued, verbs=verbs, formats=True
    )


_CHECKS = "--check --diff"
_DASH_O = "age as c++ cc clang clang++ g++ gcc go gpg gpg2 ld pandoc rustc"
_WRITERS = {
    **dict.fromkeys(_DASH_O.split(), _Writer("-o --output")),
    **dict.fromkeys(("iconv", "shuf", "tree"), _Writer("-o --output", opaque=False)),
    **dict.fromkeys(("autoflake", "autopep8", "yapf"), _formatter("-i --in-place")),
    **dict.fromkeys(("black", "mdformat", "rustfmt", "stylua"), _formatter(unless=_CHECKS)),
    **dict.fromkeys(("dos2unix", "mac2unix", "unix2dos"), _formatter(unless="-i --info -O")),
    **dict.fromkeys(("gofmt", "goimports", "shfmt"), _formatter("-w --write")),
    **dict.fromkeys(("markdownlint", "markdownlint-cli2"), _formatter("-f --fix", valued="-c")),
    **dict.fromkeys(("mkfifo", "mknod", "strip"), _Writer(operands=_ALL, valued="-m")),
    "ar": _Writer(operands=_SECOND, unless="t p x tv xv"),
    "biome": _formatter("--write --fix --apply", verbs="check format lint"),
    "clang-format": _formatter("-i"),
    "codespell": _formatter("-w --write-changes"),
    "cpio": _Writer("-O"),
    "crudini": _Writer(operands=slice(1), when="--set --del --merge"),
    "dprint": _formatter(verbs="fmt", unless=_CHECKS),
    "eslint": _Writer("-o --output-file", valued="-c --config", operands=_ALL, when="--fix"),
    "fallocate": _Writer(valued="-l --length -o --offset", operands=_ALL, opaque=False),
    "history": _Writer(operands=_ALL, when="-a -w", opaque=False),
    "isort": _formatter(unless=_CHECKS + " -c --check-only -d --stdout"),
    "less": _Writer("-o -O --log-file --LOG-FILE", valued="-p -P -t -T -k", opaque=False),
    "mysqldump": _Writer("-r --result-file"),
    "openssl": _Writer("-out -keyout -writerand"),
    "pg_dump": _Writer("-f --file"),
    "prettier": _formatter("-w --write"),
    "recode": _Writer(operands=_AFTER_FIRST),
    "pytest": _Writer("--junitxml --junit-xml --log-file"),
    "ruff": _formatter("--fix --fix-only format", _CHECKS, verbs="check format"),
    "sd": _Writer(valued="-f -n", operands=slice(2, None), unless="-p --preview", opaque=False),
    "sops": _Writer("--output", operands=_ALL, when="-i --in-place"),
    "setfacl": _Writer(valued="-m --modify -x --remove -M -X --set", operands=_ALL),
    "ssh-keygen": _Writer("-f", unless="-l -y -F -e -L"),
    "stylelint": _formatter("--fix"),
    "taplo": _formatter(verbs="fmt format", unless=_CHECKS),
    "typos": _formatter("-w --write-changes"),
    "uniq": _Writer(valued="-f -s -w", operands=_SECOND, opaque=False),
    "xmllint": _Writer("-o --output", opaque=False),
    "xxd": _Writer(valued="-c -cols -g -l -len -o -s -seek -n", operands=_SECOND, opaque=False),
    "yamlfmt": _formatter(unless="-dry -lint"),
    "yq": _Writer(
        valued="-o -p -I --indent --arg",
        operands=_ALL,
        when="-i --inplace --in-place",
        verbs="e ea eval eval-all",
        opaque=False,
    ),
}


def _write(call: ProgramCall) -> None:
    writer = _WRITERS[call.name]
    options = ParsedArgs(call.args, writer.valued)
    if writer.opaque:
        call.mark_opaque()
    if options.has(writer.unless) or any(word in call.args for word in writer.unless.split()):
        return
    operands = options.operands
    verb = "".join(operands[:1]) if "".join(operands[:1]) in writer.verbs else ""
    names = options.values(writer.output)
    if writer.when:
        chosen = options.has(writer.when) or verb in writer.when.split()
    else:
        chosen = bool(verb) or not writer.verbs
    if chosen:
        files = (operands[1:] if verb else operands)[writer.operands]
        names += [name for name in files if not (writer.formats and call.is_incidental(name))]
    # Folder operands are skipped: formatting a folder is routine, and is checked after the call.
    call.write("write", *(n for n in names if n != "-" and not os.path.isdir(call.path(n))))


def _split(call: ProgramCall) -> None:
    options = ParsedArgs(call.args, "-a -b -C -l -n -t -f --prefix --additional-suffix --filter")
    call.mark_opaque()
    if call.name == "csplit":
        call.write("write", (options.value("-f --prefix") or "xx") + "00")
    else:
        ending = ("00" if options.has("-d") else "aa") + options.value("--additional-suffix")
        call.write("write", ("".join(options.operands[1:2]) or "x") + ending)


HANDLERS = {**dict.fromkeys(_WRITERS, _write), "csplit": _split, "split": _split}
