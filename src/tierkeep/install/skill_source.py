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
from tierkeep.workspace import files, formats, front_matter, package_files, processes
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


def _declared_name(folder: Path) -> str:
    head = front_matter.split((folder / "SKILL.md").read_text("utf-8-sig", "replace"))[0]
    return found[1] if (found := re.search(r"^name:\W*([\w-]+)", head, re.M)) else folder.name


def _choose(top: Path, name: str | None) -> tuple[Path, str]:
    if (top / "SKILL.md").is_file():
        return top, name or _declared_name(top)
    folders = sorted(path.parent for path in top.rglob("SKILL.md"))
    chosen = [f for f in folders if name in (None, f.name, f.relative_to(top).as_posix())]
    if len(chosen) == 1:
        return chosen[0], chosen[0].name
    places = [folder.relative_to(top).as_posix() for folder in chosen or folders]
    choices = f"Name one of these with --name: {list_names(places, 30)}."
    raise Refusal(f"Nothing was written. {choices if folders else 'The source has no SKILL.md.'}")


def _read(folder: Path) -> dict[str, Path]:
    """Its files, without those that its own repository ignores, such as .env."""
    listed = processes.run(["git", "ls-files", "-coz", "--exclude-standard"], cwd=str(folder))
    names = os.fsdecode(listed.stdout).split("\0")[:-1]
    names = names or [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
    paths = {n: folder / n for n in names if ".git" not in n.lower().split("/") and n != RECORD}
    if links := [name for name, path in paths.items() if path.is_symlink()]:
        raise Refusal(
            f"Nothing was written: {one_line(links[0])} is a link, which may lead anywhere."
        )
    paths = {name: path for name, path in paths.items() if path.is_file()}
    if len(paths) > MAX_FILES or sum(path.stat().st_size for path in paths.values()) > MAX_BYTES:
        limits = f"{MAX_FILES} files and {MAX_BYTES:,} bytes"
        raise Refusal(f"Nothing was written: a skill may have at most {limits}.")
    return paths


def _update(repo: Repo, added: AddedSkill, theirs: dict[str, Path], replace: bool) -> None:
    folder = f"{definition_checks.SKILLS}/{added.name}"
    record_path = repo.path(f"{folder}/{RECORD}")
    record = formats.SKILL_SOURCE.read(record_path)
    digests, earlier = record.get("files", {}), record.get("source", added.source)
    if earlier != added.source and not replace:
        raise Refusal(
            f"Nothing was written: {folder} came from {one_line(str(earlier))}. "
            "To take it from this source instead, add --replace."
        )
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
    added.written += gitignore.unignore(repo, [f"{folder}/SKILL.md", f"{folder}/{RECORD}"], folder)


def add(repo: Repo, source: str, name: str | None, *, replace: bool) -> AddedSkill:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder, name = _choose(_fetch(source, scratch), name)
        new_agent.check_name(name, "a skill")
        if name in pack_layout.skills(package_files.pack_files()):
            raise Refusal(
                f"Nothing was written: {name} is the name of one of Tierkeep's own skills."
            )
        head = processes.run(["git", "rev-parse", "--verify", "-q", "HEAD"], cwd=str(folder))
        source = os.path.normpath(source) if os.path.exists(source) else source
        added = AddedSkill(name, _CREDENTIALS.sub(r"\1", source), head.stdout.decode().strip())
        _update(repo, added, _read(folder), replace)
    return added
