"""Which work tree a path lies in, and what it is called there once links are followed."""

from __future__ import annotations

import os

from tierkeep.workspace import files
from tierkeep.workspace.repo import common_dir_of, find_root, git_dir_of, relative_to

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.workspace.repo import Repo


def plain_windows_path(path: str) -> str:
    """Spell a path with its drive first, as Windows' programs, URLs and Git Bash may not."""
    path = path.replace("\\", "/")
    if path.startswith(("//?/", "//./")):
        path = f"/{path[7:]}" if path[4:8].upper() == "UNC/" else path[4:]
    if path.lower().startswith(("//localhost/", "//127.0.0.1/")) and path[13:15] == "$/":
        path = f"{path[12]}:{path[14:]}"
    # `/c:/x` and `/c/x` get the current drive put before them, when they are made absolute.
    rest = path[2:] if path[1:2] == ":" else path
    if rest[:1] == "/" and rest[1:2].isalpha():
        if rest[2:3] == ":":
            path = rest[1:]
        elif rest[2:3] == "/" and not os.path.isdir(path[: len(path) - len(rest) + 2]):
            path = f"{rest[1]}:{rest[2:]}"
    return path


class PathResolver:
    """The work trees of one repository. The same rules hold in each."""

    __slots__ = ("_real", "common_dir", "fold", "linked", "repo", "roots")

    def __init__(self, repo: Repo, may_be_links: tuple[str, ...]) -> None:
        self.repo = repo
        self._real: dict[str, str] = {}
        self.fold = repo.ignores_case()
        self.common_dir = common_dir_of(repo.git_dir) if repo.git_dir else None
        self.roots = [repo.root, *self._other_roots()]
        self.linked = {
            name: real
            for name in may_be_links
            if (real := os.path.realpath(repo.path(name))) != repo.path(name)
        }

    def _other_roots(self) -> list[str]:
        if self.common_dir is None:
            return []
        folder = os.path.join(self.common_dir, "worktrees")
        pointers = [self.common_dir] if os.path.basename(self.common_dir) == ".git" else []
        for name in files.list_dir(folder):
            if pointer := files.read(os.path.join(folder, name, "gitdir")):
                pointers.append(os.path.join(folder, name, os.fsdecode(pointer).strip()))
        roots = [os.path.realpath(os.path.dirname(pointer)) for pointer in pointers]
        return [root for root in roots if root != self.repo.root]

    def real(self, folder: str) -> str:
        """A command may name a hundred thousand files of one folder."""
        if folder not in self._real:
            self._real[folder] = os.path.realpath(folder)
        return self._real[folder]

    def resolve(self, path: str, *, follow: bool) -> str:
        """The real place of a path. Without `follow`, a link at its end stands for itself."""
        folder, name = os.path.split(plain_windows_path(path) if os.name == "nt" else path)
        if os.name == "nt":  # which opens core.md for `core.md.` and for `core.md::$DATA`
            name = name.partition(":")[0].rstrip(". ") or name
        entry = os.path.join(self.real(folder), name)
        # Windows has other names for a file too, such as LONG-T~1.MD.
        leads_on = follow and (os.name == "nt" or os.path.islink(entry))
        return os.path.realpath(entry) if leads_on or name in ("", ".", "..") else entry

    def below(self, path: str, folder: str) -> str | None:
        return relative_to(path, folder, fold=self.fold)

    def names(self, path: str, *, follow: bool) -> list[str]:
        """Each name, from a work tree's root, under which a rule may know a path."""
        real = self.resolve(path, follow=follow)
        spellings = [real, self.resolve(path, follow=False)] if follow else [real]
        written = os.path.normpath(path)
        if written not in spellings and self.resolve(written, follow=follow) == real:
            spellings.append(written)
        found = [self.below(spelling, root) for spelling in spellings for root in self.roots]
        homes = {**self.linked, ".git": self.common_dir} if self.common_dir else self.linked
        for name, home in homes.items():
            if (rest := self.below(real, home)) is not None:
                found.append(f"{name}/{rest}".rstrip("/"))
        return [name for name in dict.fromkeys(found) if name is not None]

    def is_ours(self, folder: str) -> bool:
        """Whether git, aimed at a folder, could change this repository or one of its remotes."""
        real = os.path.realpath(folder)
        if self.names(real, follow=True):
            return True
        if root := find_root(real):
            git_dir = git_dir_of(root)
            if git_dir and common_dir_of(git_dir) == self.common_dir:
                return True
            if self.below(self.repo.root, root) is not None:
                return True
        return any(self.below(real, remote) is not None for remote in self._local_remotes())

    def _local_remotes(self) -> list[str]:
        config = files.read(os.path.join(self.common_dir, "config")) if self.common_dir else None
        settings = [line.partition("=") for line in os.fsdecode(config or b"").splitlines()]
        urls = [value.strip(' \t"') for key, _, value in settings if key.strip() == "url"]
        paths = [os.path.join(self.repo.root, url.removeprefix("file://")) for url in urls if url]
        return [os.path.realpath(path) for path in paths]
