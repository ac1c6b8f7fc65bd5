"""Tells a command that only reads from one that acts, and finds the errors in its output."""

from __future__ import annotations

from tierkeep.shell.programs import READER_NAMES, program_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.shell.model import Effects, Run

_PRINTERS = (
    "cat", "head", "tail", "grep", "egrep", "rg", "sed", "awk", "sort", "uniq", "cut", "tr", "tee",
    "echo", "printf", "ls", "find", "pwd", "which", "select-object", "select-string", "out-string",
)  # fmt: skip
_INTERPRETERS = ("python", "py", "node", "tsx", "sh", "bash", "zsh", "ruby", "php")
_SENDS = ("-X", "--request", "-d", "--data", "--json", "-F", "--form", "-T", "--post-data")
_GH_READS = ("view", "list", "status", "diff", "checks", "search", "watch")
_ASKS_ABOUT_ITSELF = ("--version", "--help")
_MAX_OUTPUT = 20_000
_MAX_LINES, _MAX_LINE = 4, 300
_ERROR_WORDS = (
    "error", "err!", "err_", "exception", "fatal", "panic", "fail", "denied", "refused", "cannot",
    "can't", "could not", "couldn't", "unable", "not found", "no such", "no module", "missing",
    "invalid", "timed out", "killed", "unknown", "unsupported",
)  # fmt: skip
# A line with one of these shows that the program failed, whatever the pipeline's status is.
_SURE_SIGNS = (
    "Traceback (most", "Error:", "error:", "ERROR:", "error[", "error TS", "npm error", "ERR!",
    "FAILED", "FAIL\t", "--- FAIL", "FAIL ", "fatal:", "panic:", "command not found", ": not found",
    " failed in ", " failed, ", " error in ", " errors in ", "make: ***",
)  # fmt: skip


def _acts_without_writing(run: Run) -> bool:
    name, words = program_name(run.argv[0] or ""), [word or "" for word in run.argv[1:]]
    if name in ("curl", "wget"):
        return any(word.startswith(_SENDS) for word in words)
    if name == "gh" and words[:1] == ["api"]:
        return any(word.startswith(("-X", "--method", "-f", "-F", "--field")) for word in words)
    return name == "kill" or (name == "gh" and not any(word in _GH_READS for word in words[:2]))


def only_reads(effects: Effects) -> bool:
    if effects.writes or effects.git:
        return False
    if not effects.opaque:
        return not any(map(_acts_without_writing, effects.runs))
    asks = [run for run in effects.runs if run.argv[-1] in _ASKS_ABOUT_ITSELF]
    return bool(asks) and all(run in asks or _is_filter(run) for run in effects.runs)


def _is_filter(run: Run) -> bool:
    name = program_name(run.argv[0] or "")
    return (name in _PRINTERS or name in READER_NAMES) and not _acts_without_writing(run)


def acting_runs(effects: Effects) -> list[Run]:
    """The programs that a command is run for, without those that only show or filter."""
    return [] if only_reads(effects) else [run for run in effects.runs if not _is_filter(run)]


def job_length(words: list[str]) -> int:
    """How many of a command's words name its job, as `npm run build` does, before any options."""
    length = 1
    if program_name(words[0]) in _INTERPRETERS:
        length = 3 if words[1:2] == ["-m"] else 2
    while length < min(len(words), 3) and words[length].replace(":", "").isalpha():
        length += 1
    return length


def jobs(effects: Effects) -> list[str]:
    """The job of each program that acts, without its interpreter or its folder."""
    found = []
    for words in [[word or "" for word in run.argv] for run in acting_runs(effects)]:
        job = words[: job_length(words)]
        if program_name(job[0]) in _INTERPRETERS:
            job = job[2:] if job[1:2] == ["-m"] else job[1:]
        if job and job[0].strip("./") and not job[0].startswith("-"):
            found.append(" ".join([job[0].rpartition("/")[2], *job[1:]]))
    return found


def has_failed(effects: Effects, exit_code: int, output: str) -> bool:
    """`pytest | tail` exits with tail's status, so there only the output can tell."""
    if exit_code or not acting_runs(effects) or not _is_filter(effects.runs[-1]):
        return bool(exit_code)
    return any(sign in output[-_MAX_OUTPUT:] for sign in _SURE_SIGNS)


def error_lines(output: str) -> list[str]:
    """The first and last lines that speak of an error, or else just the last lines."""
    if len(output) > _MAX_OUTPUT:
        output = f"{output[: _MAX_OUTPUT // 2]}\n{output[-_MAX_OUTPUT // 2 :]}"
    lines = list(dict.fromkeys([line.strip()[:_MAX_LINE] for line in output.splitlines()]))
    lines = [line for line in lines if any(map(str.isalpha, line))]
    errors = [line for line in lines if any(word in line.lower() for word in _ERROR_WORDS)]
    if len(errors) > _MAX_LINES:
        return errors[: _MAX_LINES // 2] + errors[-_MAX_LINES // 2 :]
    return errors or [line for line in lines if line.count(" ") > 1][-2:]
