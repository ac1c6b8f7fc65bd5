"""The parser and evaluator for find's expression of tests and actions."""

from __future__ import annotations

import os
import stat
import time

from tierkeep.shell.analysis import UNKNOWN, check_depth
from tierkeep.shell.patterns import Pattern

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tierkeep.shell.programs import ProgramCall

    # None is a result that cannot be known beforehand.
    Test = Callable[["FoundPath"], bool | None]

EXEC_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_PRINTERS = ("-print", "-print0", "-printf", "-ls", "-fprint", "-fprint0", "-fprintf", "-fls")
_WITH_VALUE = """
    -amin -anewer -atime -cmin -cnewer -context -ctime -fls -fprint -fprint0 -fstype -gid -group
    -ilname -iname -inum -ipath -iregex -iwholename -links -lname -maxdepth -mindepth -mmin -mtime
    -name -path -perm -printf -regex -regextype -samefile -size -type -uid -used -user -wholename
    -xtype
"""
_VALUED = frozenset(_WITH_VALUE.split())
_TESTERS = [[name] for name in ("[", "bash", "cmp", "diff", "egrep", "grep", "rg", "sh", "test")]
_SETTINGS = "-d -daystart -depth -follow -maxdepth -mindepth -mount -noleaf -regextype -xdev"
_USUALLY_TRUE = "-quit -readable -true -writable"
_KINDS = {"f": stat.S_ISREG, "d": stat.S_ISDIR, "l": stat.S_ISLNK}
_SIZE_UNITS = {"c": 1, "w": 2, "b": 512, "k": 1 << 10, "M": 1 << 20, "G": 1 << 30}
_AGE_UNITS = {"min": 60, "time": 86400}


class FoundPath:
    """A path that find visits, as printed (`name`) and absolute (`path`), with its actions."""

    __slots__ = ("actions", "name", "path", "pruned")

    def __init__(self, name: str, path: str) -> None:
        self.name = name
        self.path = path
        self.actions: list[int] = []
        self.pruned = False


class FindExpression:
    __slots__ = ("actions", "call", "invalid", "selective", "settings", "test", "words")

    def __init__(self, call: ProgramCall, words: list[str]) -> None:
        self.call = call
        self.words = words[::-1]
        self.actions: list[list[str]] = []
        self.settings: dict[str, str] = {}
        # Some test narrows what is found.
        self.selective = False
        # An `-exec` has no end, so find would stop before it looked at any file.
        self.invalid = False
        tests = []
        while self.words:
            tests.append(self._alternatives(0))
            del self.words[-1:]
        self.test = _short_circuit(tests, stop_at=False)
        if not self.actions:
            self.test = _short_circuit([self.test, self._action(["-print"])], stop_at=False)

    def _alternatives(self, depth: int) -> Test:
        check_depth(depth)
        groups: list[list[Test]] = [[]]
        negated = False
        while self.words and self.words[-1] != ")":
            word = self.words.pop()
            if word in ("-o", "-or"):
                groups.append([])
            elif word in ("!", "-not"):
                negated = not negated
            elif word not in ("-a", "-and", ","):
                if word == "(":
                    test = self._alternatives(depth + 1)
                    del self.words[-1:]
                else:
                    test = self._primary(word)
                groups[-1].append(_negated(test) if negated else test)
                negated = False
        alternatives = [_short_circuit(group, stop_at=False) for group in groups]
        return _short_circuit(alternatives, stop_at=True)

    def _primary(self, word: str) -> Test:
        if word in EXEC_ACTIONS:
            command, last = [word], ""
            while self.words and (last := self.words.pop()) != ";":
                if last == "+" and command[-1] == "{}":
                    break
                command.append(last)
            else:
                self.invalid |= last != ";" and UNKNOWN not in "".join(command)
            return self._action(command)
        count = 1 if word.startswith("-newer") or word in _VALUED else 0
        if word == "-fprintf":
            count = 2
        values = [self.words.pop() for _ in range(count) if self.words]
        value = "".join(values[:1])
        if word in _PRINTERS or word == "-delete":
            return self._action([word, value])
        if word in _SETTINGS.split():
            self.settings[word] = value
            return lambda entry: True
        self.selective = True
        if word == "-prune":
            return _prune
        if word in _USUALLY_TRUE.split() or word == "-false":
            return lambda entry: word != "-false"
        if word == "-user" and value == self.call.variable("USER"):
            return lambda entry: True
        if UNKNOWN in value:
            return lambda entry: None
        if word.endswith(("name", "path")) and "lname" not in word:
            return _name_test(word, value)
        if word.endswith("regex"):
            from tierkeep.shell.regexes import whole_match

            extended = "-E" in self.call.args[:2] or "-regextype" in self.settings
            return lambda entry: whole_match(self.call.analysis, value, entry.name, extended)
        return lambda entry: self._status_test(word, value, entry)

    def _action(self, words: list[str]) -> Test:
        number = len(self.actions)
        self.actions.append(words)
        # The exit status of a program such as grep is unknown, and decides what runs next.
        result = None if words[0] in EXEC_ACTIONS and words[1:2] in _TESTERS else True

        def reach(entry: FoundPath) -> bool | None:
            entry.actions.append(number)
            return result

        return reach

    def _status_test(self, word: str, value: str, entry: FoundPath) -> bool | None:
        try:
            status = os.lstat(entry.path)
            if word in ("-type", "-xtype"):
                return any(_KINDS[kind](status.st_mode) for kind in _KINDS if kind in value)
            if word == "-empty":
                is_folder = stat.S_ISDIR(status.st_mode)
                return not (os.listdir(entry.path) if is_folder else status.st_size)
            if word == "-size":
                unit = _SIZE_UNITS.get(value[-1:], 512)
                return _compare(-(-status.st_size // unit), value.rstrip("cwbkMG"))
            if word == "-perm":
                bits, mode = int(value.lstrip("-/+"), 8), stat.S_IMODE(status.st_mode)
                results = {"-": mode & bits == bits, "/": bool(mode & bits)}
                return results.get(value[0], mode == bits)
            if word == "-newer":
                return status.st_mtime > os.stat(self.call.path(value)).st_mtime
            if word[2:] in _AGE_UNITS:
                age = time.time() - getattr(status, f"st_{word[1]}time", status.st_mtime)
                return _compare(int(age // _AGE_UNITS[word[2:]]), value)
        except (OSError, ValueError):
            pass
        return None


def _compare(number: int, wanted: str) -> bool:
    bound = abs(int(wanted))
    return {"+": number > bound, "-": number < bound}.get(wanted[0], number == bound)


def _name_test(word: str, value: str) -> Test:
    fold = str.lower if word.startswith("-i") else str
    pattern = Pattern(fold(value), extended=False)
    if word in ("-name", "-iname"):
        return lambda entry: pattern.matches(fold(os.path.basename(entry.name.rstrip("/"))))
    return lambda entry: pattern.matches(fold(entry.name))


def _prune(entry: FoundPath) -> bool:
    entry.pruned = True
    return True


def _negated(test: Test) -> Test:
    return lambda entry: None if (result := test(entry)) is None else not result


def _short_circuit(tests: list[Test], stop_at: bool) -> Test:
    """Join tests with `-o` (`stop_at` is True) or `-a`. An unknown result also stops evaluation."""

    def joined(entry: FoundPath) -> bool | None:
        for test in tests:
            result = test(entry)
            if result is None or result == stop_at:
                return result
        return not stop_at

    return tests[0] if len(tests) == 1 else joined
