"""Compares the protected files with the baseline, and updates the baseline."""

from __future__ import annotations

import os
import stat

from tierkeep.guard import protected_files
from tierkeep.guard.rollback import record_limit
from tierkeep.hosts.constants import AGENT_FOLDERS
from tierkeep.policy import rule_files
from tierkeep.policy.model import CLAIMED
from tierkeep.workspace import clock
from tierkeep.workspace.baseline import LINK, UNHASHED, Baseline
from tierkeep.workspace.digests import digest
from tierkeep.workspace.files import signature as signature_of
from tierkeep.workspace.repo import common_dir_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

MAX_FILES = 20_000
_LARGEST_COPIED = 50_000_000
_LARGEST_HASHED = 1_000_000
_MAX_HASHED_FILES = 2_000
_AGENT_FILES = tuple(f"{folder}/" for folder in AGENT_FOLDERS)
GIT_CONFIG = ".git/config"
_GIT_FILES = (GIT_CONFIG, ".git/hooks/")
# What stands where a file should, and cannot be read as one.
_NOT_A_FILE = "other"


class Difference:
    """`before` is the baseline's entry, if any. `content` is None for a file that has gone."""

    __slots__ = ("before", "content", "data", "mode", "name", "restorable", "signature")

    def __init__(self, name: str, before: list[Any] | None, restorable: bool) -> None:
        self.name = name
        self.before = before
        self.restorable = restorable
        self.signature: list[int] = []
        self.content: str | None = None
        self.data: bytes | None = None
        self.mode = 0o644


def _folder_of(name: str) -> str:
    """As the baseline names it: with a slash at its end, and '' for the root."""
    return f"{name.rpartition('/')[0]}/".lstrip("/")


def _outermost(differences: list[Difference]) -> list[Difference]:
    """Not what lies beyond a link or a file that has taken a folder's place."""
    by_name = {difference.name: difference for difference in differences}
    return [
        difference
        for name, difference in by_name.items()
        if not any(name[:at] in by_name for at, char in enumerate(name) if char == "/")
    ]


def _content_of(name: str, data: bytes) -> str:
    """A digest. Git's configuration gets two: of the settings, and of where git's hooks are.

    What a branch tracks is left out, since everyday commands such as `git push -u` write it.
    """
    if name != GIT_CONFIG:
        return digest(data)
    settings, hooks_path, section = [], [], b""
    for line in map(bytes.strip, data.splitlines()):
        if line.startswith(b"["):
            section = line
        if line.lower().startswith(b"hookspath"):
            hooks_path.append(line)
        elif not section.startswith(b'[branch "'):
            settings.append(line)
    return " ".join([digest(b"\n".join(lines)) for lines in (settings, hooks_path)])


def is_hook_setup(difference: Difference) -> bool:
    """Whether it installs a git hook or says where the hooks are, as husky and its like do."""
    if difference.content is None:
        return False
    if difference.name == GIT_CONFIG and difference.before:
        return bool(difference.content.split()[0] == difference.before[1].split()[0])
    return difference.name.startswith(".git/hooks/")


def _is_by_product(name: str, *, folder: bool = False) -> bool:
    """A rule file is in force whatever its folder is called."""
    sample = f"{name}/x.md" if folder else name
    return protected_files.is_by_product(name) and not rule_files.is_rule(sample)


class Scan:
    def __init__(self, repo: Repo, policy: Policy, now: float) -> None:
        self.repo = repo
        self.policy = policy
        self.now = now
        self.baseline = Baseline(repo)
        self.fold = repo.ignores_case()
        self._git = common_dir_of(repo.git_dir) if repo.git_dir else repo.path(".git")
        self._hashed = 0
        self._walked = False

    def path(self, name: str) -> str:
        return self._git + name[4:] if name.startswith(".git/") else f"{self.repo.root}/{name}"

    def differences(self, named: Iterable[str] = (), since: float = 0) -> list[Difference]:
        """What has changed among the baseline's files, or appeared in its folders.

        Nobody looked in the `named` folders before, so there only what appeared `since` counts.
        """
        if self.baseline.policy != self.policy.source:
            self.rebuild()
        files, folders = self.baseline.files, self.baseline.folders
        touched = self._touched({name: entry[0] for name, entry in files.items()})
        stale = self._touched(folders)
        # Comparing an agent's file may free that agent's other files.
        found = [self._compare(n, files[n][2] is not None) for n in touched if n in files]
        swapped = [folder[:-1] for folder in stale if folder and self._is_swapped(folder[:-1])]
        found += [self._compare(name, self._leads_to_restorable(name)) for name in swapped]
        every = [*filter(None, found), *self._new(stale, named, since)]
        for difference in every:
            if difference.before is None:
                self.revisit(difference.name)
        return _outermost(every)

    def _touched(self, signatures: dict[str, list[int]]) -> list[str]:
        """The names whose signatures are not these. Nearly all of a check's time is spent here."""
        found, lstat, root = [], os.lstat, f"{self.repo.root}/"
        # From an open folder, the system need not walk to the root again for each name.
        folder = os.open(root, os.O_RDONLY) if os.stat in os.supports_dir_fd else None
        prefix = root if folder is None else "./"
        try:
            for name, known in signatures.items():
                try:
                    s = lstat(
                        self.path(name) if name[:5] == ".git/" else prefix + name, dir_fd=folder
                    )
                except OSError:
                    found.append(name)
                    continue
                if [s.st_ctime_ns, s.st_mtime_ns, s.st_ino, s.st_size] != known:
                    found.append(name)
        finally:
            if folder is not None:
                os.close(folder)
        return found

    def _new(self, stale: list[str], named: Iterable[str], since: float) -> list[Difference]:
        folders = self.baseline.folders
        names = [name for folder in stale for name in self._look_in(folder)]
        if names:
            young = record_limit.trim(self.baseline, self.policy, names, clock.day(self.now))
            names = [name for name in young if self._is_protected(name)]
        found = [self._compare(name, self._is_restorable(name)) for name in dict.fromkeys(names)]
        recent = [
            folder
            for folder in named
            if folder not in folders
            and max(signature_of(self.path(folder))[:2], default=0) > since * 1e9
        ]
        loose = [name for folder in recent for name in self._look_in(folder, track=False)]
        loose = [name for name in loose if not record_limit.date_of(self.policy, name)]
        return [
            *filter(None, found),
            *self._appeared_within(set(loose) - set(names), [[since, self.now + 60]]),
        ]

    def walk(self, windows: list[list[float]]) -> list[Difference]:
        """Protected files anywhere that appeared within some spans of time. Others are adopted."""
        if self._walked:
            return []
        self._walked = True
        every = protected_files.protected_outside_memory(self.repo, self.policy, self.fold)
        # Where the baseline's own folders are, `differences` has looked already.
        unseen = [n for n in every if _folder_of(n) not in self.baseline.folders]
        return self._appeared_within([name for name in unseen if self._is_wanted(name)], windows)

    def rebuild(self) -> None:
        """Take in what a first or a changed policy protects, and drop what it does not."""
        baseline = self.baseline
        for name, entry in list(baseline.files.items()):
            if not self._is_protected(name) or self._is_restorable(name) != (entry[2] is not None):
                del baseline.files[name]
        parents = [_folder_of(name) for name in baseline.files]
        baseline.folders = {name: [] for name in ("", ".git/hooks/", *parents) if name != ".git/"}
        if (config := self._compare(GIT_CONFIG, False)) and config.before is None:
            self.adopt(config)
        seen: set[str] = set()
        while unseen := [folder for folder in baseline.folders if folder not in seen]:
            seen.update(unseen)  # a link among what is found leads to more
            for difference in self._new([f for f in unseen if not baseline.folders[f]], (), 0):
                self.adopt(difference)
        self.walk([])
        baseline.policy, baseline.changed = self.policy.source, True

    def adopt(self, difference: Difference) -> None:
        name = difference.name
        if name.endswith(CLAIMED) and not self._is_kept(name, difference.data):
            difference = Difference(name, None, False)
        self._store_entry(difference)
        if name.startswith(_AGENT_FILES):
            self._follow_kind(name)

    def _is_kept(self, name: str, data: bytes | None) -> bool:
        """A task list that a tool wrote is ours, whatever has become of the file since."""
        if name.endswith(CLAIMED[0]) and self.policy.tasks is None:
            from tierkeep.policy import claimed_files

            if (
                name == f"{self.policy.memory_root}/{claimed_files.TASKS}"
                and claimed_files.is_task_list(data)
            ):
                return not self.policy.exempts(name, self.fold)
        return self._is_protected(name)

    def _follow_kind(self, agent_file: str) -> None:
        """An agent that becomes a team, or stops being one, takes its two files along."""
        from tierkeep.policy import claimed_files

        for name in claimed_files.team_files_of(self.policy, agent_file):
            if name in self.baseline.files:
                if not self._is_protected(name):
                    del self.baseline.files[name]
            elif self._is_protected(name) and (
                found := self._compare(name, self._is_restorable(name))
            ):
                self._store_entry(found)

    def _store_entry(self, difference: Difference) -> None:
        baseline, name = self.baseline, difference.name
        baseline.changed = True
        if difference.content is None or difference.content == _NOT_A_FILE:
            baseline.files.pop(name, None)
            return
        if (
            name not in baseline.files
            and not difference.restorable
            and len(baseline.files) >= MAX_FILES
        ):
            return
        is_link = difference.content.startswith(LINK)
        if is_link and os.path.isdir(self.path(name)) and self._leads_to_protected(name):
            baseline.folders.setdefault(f"{name}/", [])
        if difference.restorable and difference.data is not None:
            baseline.store_copy(difference.data)
        can_restore = difference.restorable and difference.content != UNHASHED
        signature = difference.signature
        # A disk that counts whole seconds could hide another change within this one.
        if signature and signature[0] % 10**9 == 0 and self.now - signature[0] / 1e9 < 3:
            signature = []
        baseline.files[name] = [
            signature,
            difference.content,
            difference.mode if can_restore else None,
        ]
        if (parent := _folder_of(name)) != ".git/":
            baseline.folders.setdefault(parent, [])

    def revisit(self, name: str) -> None:
        """Have the next scan find a file again that the baseline lacks."""
        parent = _folder_of(name)
        if self.baseline.folders.get(parent):
            self.baseline.folders[parent], self.baseline.changed = [], True

    def rewind(self, name: str, entry: list[Any] | None) -> None:
        """Give the baseline an earlier entry, so that the next scan finds the difference again."""
        self.baseline.changed = True
        if entry is None:
            self.baseline.files.pop(name, None)
            self.revisit(name)
        else:
            self.baseline.files[name] = [[], *entry[1:]]

    def change_since(self, name: str, earlier: list[Any] | None) -> Difference:
        """How the baseline's entry for a file differs from an earlier one."""
        change = Difference(name, earlier, self._is_restorable(name))
        if entry := self.baseline.files.get(name):
            change.signature, change.content = entry[0], entry[1]
            change.data = self.baseline.copy_of(entry)
        return change

    def trusted_writes(self) -> Iterator[Difference]:
        """What tools have written since the last check. Adopt each before taking the next."""
        for name, data in self.baseline.read_trusted_writes().items():
            if self._is_kept(name, data) and not record_limit.is_old(
                self.baseline, self.policy, name
            ):
                entry = self.baseline.files.get(name)
                restorable = self._is_restorable(name) or not self._is_protected(name)
                written = Difference(name, entry, restorable)
                written.data = data
                written.content = None if data is None else _content_of(name, data)
                written.mode = (entry and entry[2]) or written.mode
                yield written

    def _compare(self, name: str, restorable: bool) -> Difference | None:
        entry = self.baseline.files.get(name)
        found = Difference(name, entry, restorable)
        found.signature = signature_of(self.path(name))
        self._read(found)
        if entry is None or found.content == entry[1] == UNHASHED:
            same = found.content is None if entry is None else found.signature[1:] == entry[0][1:]
        else:
            same = found.content == entry[1]
        if same and entry:
            self.adopt(found)
        return None if same else found

    def _read(self, found: Difference) -> None:
        path = self.path(found.name)
        try:
            status = os.lstat(path)
            found.mode = stat.S_IMODE(status.st_mode)
            self._hashed += not found.restorable
            if stat.S_ISLNK(status.st_mode):
                found.content = LINK + os.readlink(path)
            elif not stat.S_ISREG(status.st_mode):  # reading a pipe would never end
                found.content = _NOT_A_FILE
            elif not self._is_worth_reading(found, status.st_size):
                found.content = UNHASHED
            else:
                with open(path, "rb") as file:
                    data = file.read()
                found.content = _content_of(found.name, data)
                found.data = data if found.restorable else None
        except OSError:
            found.content = UNHASHED if found.signature else None

    def _is_worth_reading(self, found: Difference, size: int) -> bool:
        if found.restorable:
            return size <= _LARGEST_COPIED
        hashes = found.before[1] != UNHASHED if found.before else self._hashed <= _MAX_HASHED_FILES
        return hashes and size <= _LARGEST_HASHED

    def _appeared_within(
        self, names: Iterable[str], windows: list[list[float]]
    ) -> list[Difference]:
        found = []
        for name in names:
            if difference := self._compare(name, self._is_restorable(name)):
                when = max(difference.signature[:2], default=0) / 1e9
                if any(began <= when <= ended for began, ended in windows):
                    found.append(difference)
                else:
                    self.adopt(difference)
        return found

    def _look_in(self, folder: str, *, track: bool = True) -> Iterator[str]:
        """The protected names in a folder that the baseline lacks, and those of its new folders."""
        baseline, signature = self.baseline, signature_of(self.path(folder))
        swapped = bool(folder) and self._is_swapped(folder[:-1])
        try:
            with os.scandir(self.path(folder)) as listing:
                entries = [] if swapped else [(e.name, e.is_dir(), e.is_symlink()) for e in listing]
        except OSError:
            entries = []
        if track and not swapped:
            baseline.folders[folder], baseline.changed = signature, True
            if not signature and not any(name.startswith(folder) for name in baseline.files):
                del baseline.folders[folder]
        for base, is_folder, is_link in entries:
            name = folder + base
            if not is_folder:
                # Records can be so many that it pays to drop the old ones before matching any.
                unknown_record = name not in baseline.files and record_limit.date_of(
                    self.policy, name
                )
                if unknown_record or self._is_wanted(name):
                    yield name
            elif is_link and name not in baseline.files:
                if self._is_protected(name):
                    yield name
            elif f"{name}/" not in baseline.folders and self._is_watched_folder(name, is_link):
                yield from self._look_in(f"{name}/", track=track)

    def _is_swapped(self, name: str) -> bool:
        """Whether a link or a file has taken a folder's place."""
        path = self.path(name)
        other = os.path.islink(path) or os.path.isfile(path)
        return other and name not in self.baseline.files and self._leads_to_protected(name)

    def _is_wanted(self, name: str) -> bool:
        return name not in self.baseline.files and self._is_protected(name)

    def _is_protected(self, name: str) -> bool:
        if "/.git/" in f"/{name}/":
            return name.startswith(_GIT_FILES) and not name.endswith(".sample")
        if self.policy.rule_for(name, self.fold) is None:
            return self._leads_to_protected(name) and os.path.islink(self.path(name))
        is_log = name.endswith((".log", ".jsonl")) or "/logs/" in name
        is_hook_log = is_log and name.startswith((".github/hooks/", ".github/extensions/"))
        return not is_hook_log and not _is_by_product(name)

    def _is_restorable(self, name: str) -> bool:
        return self.policy.is_restorable(name, self.fold) or self._leads_to_restorable(name)

    def _leads_to_restorable(self, name: str) -> bool:
        agent_folder = name.rpartition("/")[0] == self.policy.memory_root
        ours = (rule.anchor for rule in self.policy.paths if rule.name in ("memory", "pack"))
        return agent_folder or any(
            f"{a}/".startswith(f"{name}/") and a[-5:] != ".json" for a in ours
        )

    def _leads_to_protected(self, name: str) -> bool:
        """Whether a folder leads to where the built-in rules protect something."""
        if self._leads_to_restorable(name):
            return True
        built_in = (
            r.anchor for r in self.policy.paths if r.name not in ("protected", "ask", "exempt")
        )
        return any(f"{anchor}/".startswith(f"{name}/") for anchor in built_in)

    def _is_watched_folder(self, name: str, is_link: bool) -> bool:
        if self._leads_to_protected(name):
            return True
        if record_limit.is_old(self.baseline, self.policy, name):
            return False
        inner = f"{name}/"
        protected = (
            "/.git/" not in f"/{inner}" and self.policy.rule_for(inner, self.fold) is not None
        )
        return protected and not is_link and not _is_by_product(name, folder=True)
