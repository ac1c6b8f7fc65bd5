"""Copies a skill from a git URL or a path, for `tierkeep skill add`, and keeps local edits."""

from __future__ import annotations

import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tierkeep.hosts import pack_layout
from tierkeep.install import gitignore, new_agent
from tierkeep.install.plan import diff
from tierkeep.policy import definition_checks
from tierkeep.workspace import files, formats, package_files, processes
from tierkeep.workspace.digests import text_digest
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.repo import Repo
from tierkeep.workspace.text import pretty_json
from tierkeep.workspace.text.sanitizer import list_names, one_line

RECORD = ".source.json"
MAX_FILES, MAX_BYTES = 500, 10_000_000
# The address of a folder, as a browser shows it on GitHub or GitLab.
_FOLDER_URL = re.compile(r"(https://.+?)(?:/-)?/(?:tree|blob)/([^/]+)/(.*?)(?:/?SKILL\.md)?/?")
_CREDENTIALS = re.compile(r"^(https?://)[^/@]*@")


@dataclass
class AddedSkill:
    """`kept` lists files with local edits, and `diffs` shows how the source differs from before."""

    name: str
    source: str
    commit: str
    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    diffs: dict[str, str] = field(default_factory=dict)


def _fetch(source: str, scratch: str) -> Path:
    """The folder that the source names, cloned first if it is a URL."""
    if os.path.exists(source):
        return Path(source).resolve() if os.path.isdir(source) else Path(source).resolve().parent
    url, branch, folder = (
        found.groups() if (found := _FOLDER_URL.fullmatch(source)) else (source, "", "")
    )
    options = ["--depth=1", "--quiet", *(["--branch", branch] if branch else [])]
    done = processes.run(["git", "clone", *options, "--", url, scratch], name="git clone")
    if done.returncode:
        problem = processes.error_tail(done)
        raise Refusal(f"Nothing was written: that is neither a folder nor a git URL. {problem}")
    if not (inside := Path(scratch, folder).resolve()).is_relative_to(Path(scratch).resolve()):
        raise Refusal(f"Nothing was written: {one_line(folder)} leads out of that repository.")
    return inside


def _choose(top: Path, name: str | None, fallback: str) -> tuple[Path, str]:
    if (top / "SKILL.md").is_file():
        return top, name or fallback
    folders = {
        path.parent.name: path.parent for path in sorted(top.rglob("SKILL.md"), reverse=True)
    }
    if name in folders or (name is None and len(folders) == 1):
        return folders[chosen := name or next(iter(folders))], chosen
    choices = f"Name one of these with --name: {list_names(sorted(folders), 30)}."
    raise Refusal(f"Nothing was written. {choices if folders else 'The source has no SKILL.md.'}")


def _read(folder: Path) -> dict[str, Path]:
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    paths = {n: p for n, p in paths.items() if ".git" not in n.lower().split("/") and n != RECORD}
    if links := [name for name, path in paths.items() if path.is_symlink()]:
        raise Refusal(
            f"Nothing was written: {one_line(links[0])} is a link, which may lead anywhere."
        )
    paths = {name: path for name, path in paths.items() if path.is_file()}
    if len(paths) > MAX_FILES or sum(path.stat().st_size for path in paths.values()) > MAX_BYTES:
        limits = f"{MAX_FILES} files and {MAX_BYTES:,} bytes"
        raise Refusal(f"Nothing was written: a skill may have at most {limits}.")
    return paths


def _update(repo: Repo, added: AddedSkill, theirs: dict[str, Path]) -> None:
    folder = f"{definition_checks.SKILLS}/{added.name}"
    record_path = repo.path(f"{folder}/{RECORD}")
    digests = formats.SKILL_SOURCE.read(record_path).get("files", {})
    if not digests and os.path.lexists(repo.path(folder)):
        raise Refusal(f"Nothing was written: {folder} exists, and `skill add` did not write it.")
    paths = {name: f"{folder}/{name}" for name in sorted({*digests, *theirs})}
    if outside := [p for p in paths.values() if repo.relative(repo.path(p)) != p]:
        raise Refusal(f"Nothing was written: {one_line(outside[0])} leads elsewhere, by a link.")
    for name, path in paths.items():
        ours, new = (
            files.read(repo.path(path)),
            theirs[name].read_bytes() if name in theirs else None,
        )
        our_digest, new_digest = (
            None if data is None else text_digest(data) for data in (ours, new)
        )
        if our_digest == new_digest:
            continue
        if digests:
            added.diffs[path] = diff(path, ours or b"", new or b"", "source")
        if our_digest != digests.get(name):
            added.kept.append(path)
        elif new is None:
            files.remove(repo.path(path))
            added.removed.append(path)
        else:
            files.write(repo.path(path), new)
            os.chmod(repo.path(path), 0o755 if os.access(theirs[name], os.X_OK) else 0o644)
            added.written.append(path)
    digests = {name: text_digest(path.read_bytes()) for name, path in sorted(theirs.items())}
    record = {"source": added.source, "commit": added.commit, "files": digests}
    files.write(record_path, pretty_json.dump(formats.SKILL_SOURCE.with_version(record)))
    added.written += gitignore.unignore(repo, [*added.written, f"{folder}/{RECORD}"], folder)


def add(repo: Repo, source: str, name: str | None) -> AddedSkill:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        top = _fetch(source, scratch)
        is_clone = top == Path(scratch).resolve()
        fallback = (
            re.split(r"[/:]", source.rstrip("/"))[-1].removesuffix(".git") if is_clone else top.name
        )
        folder, name = _choose(top, name, fallback)
        new_agent.check_name(name, "a skill")
        if name in pack_layout.skills(package_files.pack_files()):
            raise Refusal(
                f"Nothing was written: {name} is the name of one of Tierkeep's own skills."
            )
        head = processes.run(["git", "rev-parse", "--verify", "-q", "HEAD"], cwd=str(folder))
        added = AddedSkill(name, _CREDENTIALS.sub(r"\1", source), head.stdout.decode().strip())
        _update(repo, added, _read(folder))
    return added
