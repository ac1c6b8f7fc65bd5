"""Reads the team's notes from the default branch, whatever is checked out.

So an old branch has today's notes, and a pull request cannot plant one before it is merged. They
are cached for the whole clone, and while the branch's refs are untouched no process is started.
"""

from __future__ import annotations

import marshal
import os

from tierkeep.memory import tiers
from tierkeep.memory.notes import note as note_format
from tierkeep.memory.notes.note import Note
from tierkeep.policy.model import NOTES
from tierkeep.workspace import files, formats
from tierkeep.workspace.digests import id_of
from tierkeep.workspace.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo

    # By path: the id of a file's blob, and its note's row, or else None and why it has no note.
    Parsed = dict[str, tuple[str, Any, str]]

MAX_NOTES = 20_000
# The sections that load at the start.
START_SECTIONS = (note_format.UNSORTED, tiers.RULES, tiers.FACTS)
_MARSHAL = 4  # Every Python 3 reads this format.
_ORIGIN = "refs/remotes/origin/"


class TeamNotes:
    """`commit` and `branch` are empty if there is no default branch, and the work tree is read."""

    def __init__(self, cache: dict[str, Any], parsed: Callable[[], Parsed] = dict) -> None:
        """`parsed` reads all notes, which a session's start never needs."""
        self._cache = cache
        self.parsed = parsed
        self._notes: dict[tuple[str, str], Note] | None = None
        self._wordings: dict[tuple[str, str], Note] = {}
        self.commit: str = cache.get("commit", "")
        self.branch: str = cache.get("branch", "")
        self.problems: list[str] = cache.get("problems", [])

    def all(self) -> dict[tuple[str, str], Note]:
        """Every note by its key."""
        if self._notes is None:
            self._notes, self._wordings = by_key(self.parsed())
        return self._notes

    def saying(self, owner: str, text: str) -> Note | None:
        """The note that says the same, among an agent's own and the Project Facts."""
        wording = note_format.wording(text) if self.all() else ""
        return self._wordings.get((owner, wording)) or self._wordings.get(("", wording))

    def for_start(self, owner: str) -> tuple[list[Note], int]:
        """An agent's rules, or for '' the facts, most important first, and the number left out."""
        packed, more = self._cache.get("start", {}).get(owner, (b"", 0))
        return [Note(*row) for row in (marshal.loads(packed) if packed else ())], more


def by_key(parsed: Parsed) -> tuple[dict[tuple[str, str], Note], dict[tuple[str, str], Note]]:
    """Index notes by key and by wording. A copied and reworded file gets an id of its own."""
    notes: dict[tuple[str, str], Note] = {}
    wordings: dict[tuple[str, str], Note] = {}
    for _, row, _ in parsed.values():
        if row:
            note = Note(*row)
            if note.key in notes:
                if notes[note.key].text == note.text:
                    continue
                fields = {**note.fields, "id": id_of(note.id, note.path)}
                note = Note(note.path, note.agent, note.section, note.text, fields)
            notes[note.key] = note
            wordings.setdefault((note.owner, note.wording), note)
    return notes, wordings


def newest_first(notes: Iterable[Note]) -> list[Note]:
    """What a person wrote has no date, and comes before all that agents saved."""
    return sorted(notes, key=lambda note: note.fields.get("at", "9999"), reverse=True)


def _candidates(policy: Policy) -> list[str]:
    protected = [name for name in policy.protected_branches if "*" not in name]
    return list(dict.fromkeys([*protected, "main", "master"]))


def _signatures(repo: Repo, refs: Iterable[str], paths: Iterable[str]) -> list[list[int]]:
    common = os.path.dirname(repo.shared_state_path())
    places = [*[os.path.join(common, ref) for ref in refs], *map(repo.path, paths)]
    return list(map(files.signature, places))


def _ref_files(names: Iterable[str]) -> list[str]:
    refs = [f"{folder}{name}" for name in names for folder in ("refs/heads/", _ORIGIN)]
    return ["packed-refs", "reftable", f"{_ORIGIN}HEAD", *refs]


def _origins_default(repo: Repo) -> str:
    from tierkeep.workspace import git_objects

    return git_objects.text(repo, "symbolic-ref", "-q", f"{_ORIGIN}HEAD").removeprefix(_ORIGIN)


def _find_branch(repo: Repo, names: list[str]) -> tuple[str, str]:
    """Return the first branch that exists: as last fetched, or the local one if that is ahead."""
    from tierkeep.workspace import git_objects

    listing = ("for-each-ref", "--format=%(refname) %(objectname)", *_ref_files(names)[3:])
    if (output := git_objects.output(repo, *listing)) is None:
        raise Refusal("git could not list the branches.")
    tips = dict(line.split() for line in os.fsdecode(output).splitlines())
    for name in names:
        local, fetched = tips.get(f"refs/heads/{name}"), tips.get(_ORIGIN + name)
        if local and fetched and local != fetched:
            is_ahead = git_objects.output(repo, "merge-base", "--is-ancestor", fetched, local)
            return name, fetched if is_ahead is None else local
        if commit := local or fetched:
            return name, commit
    return "", ""


def _parse(policy: Policy, path: str, blob: str, data: bytes) -> tuple[str, Any, str]:
    try:
        note = note_format.parse(path, policy.below_root(path)[0], data)
    except ValueError as error:
        return blob, None, f"{path} cannot be read: {error}."
    return blob, note.row() if note else None, ""


def read_commit(repo: Repo, policy: Policy, commit: str, known: Parsed) -> Parsed:
    """Parse a commit's notes, except those whose content is `known`."""
    from tierkeep.workspace import git_objects

    root = repo.relative(repo.path(policy.memory_root)) or policy.memory_root
    listing = git_objects.output(repo, "ls-tree", "-r", "-z", f"{commit}:{root}")
    blobs = {}
    for row in os.fsdecode(listing or b"").split("\0"):
        about, _, name = row.partition("\t")
        if about.startswith("100") and policy.is_note(path := f"{policy.memory_root}/{name}"):
            blobs[path] = about.rpartition(" ")[2]
    if len(blobs) > MAX_NOTES:
        raise Refusal(f"there are more than {MAX_NOTES:,} of them.")
    new = [path for path, blob in blobs.items() if path not in known or known[path][0] != blob]
    parsed = {path: known[path] for path in blobs if path in known}
    for path, data in zip(new, git_objects.read(repo, [blobs[p] for p in new]), strict=True):
        if data is None:
            raise Refusal(f"this clone has not fetched {path}.")
        parsed[path] = _parse(policy, path, blobs[path], data)
    return dict(sorted(parsed.items()))


def in_work_tree(repo: Repo, policy: Policy, agent: str) -> tuple[list[str], list[str]]:
    """Return the paths of an agent's note files in the work tree, and of their folders."""
    notes, folders = [], [f"{policy.memory_root}/{agent}/{NOTES}"]
    for folder in folders:
        for name in files.list_dir(repo.path(folder)):
            path = f"{folder}/{name}"
            if os.path.islink(repo.path(path)):
                continue
            if os.path.isdir(repo.path(path)):
                folders.append(path)
            elif policy.is_note(path) and os.path.isfile(repo.path(path)):
                notes.append(path)
    return notes, folders


def _read_work_tree(repo: Repo, policy: Policy) -> tuple[Parsed, list[str]]:
    """Return the notes, and the files and folders whose change would make them out of date."""
    parsed: Parsed = {}
    watched = [policy.memory_root]
    for agent in files.list_dir(repo.path(policy.memory_root)):
        notes, folders = in_work_tree(repo, policy, agent)
        watched += notes + folders
        for path in notes[: MAX_NOTES - len(parsed)]:
            with open(repo.path(path), "rb") as file:
                parsed[path] = _parse(policy, path, "", file.read(note_format.MAX_BYTES + 1))
    return parsed, watched


def _for_start(parsed: Parsed, policy: Policy) -> dict[str, object]:
    """Each owner's notes are marshalled by themselves, so that a start unpacks only its own."""
    groups: dict[str, list[Note]] = {}
    for note in newest_first(by_key(parsed)[1].values()):
        if note.section in START_SECTIONS:
            groups.setdefault(note.owner, []).append(note)
    start = {}
    for owner, notes in groups.items():
        # Some of them will be left out because a tier has them, so more are kept than fit.
        room, rows = policy.limits["notes" if owner else "project"] + policy.limits["working"], []
        for note in notes:
            if len(note.text) <= room:
                room -= len(note.text)
                rows.append(note.row())
        start[owner] = marshal.dumps(rows, _MARSHAL), len(notes) - len(rows)
    problems = [problem for _, row, problem in parsed.values() if not row and problem]
    return {"start": start, "problems": problems}


def _write_cache(path: str, content: dict[str, Any]) -> None:
    try:
        stored = marshal.dumps(formats.NOTES_CACHE.with_version(content), _MARSHAL)
        files.write(path, stored, durable=False)
    except OSError:
        pass  # The cache only saves time.


def _read_cache(path: str) -> dict[str, Any]:
    try:
        return formats.NOTES_CACHE.upgrade_or_none(marshal.loads(files.read(path) or b"")) or {}
    except (EOFError, ValueError, TypeError, OSError):
        return {}


def _parsed(repo: Repo, policy: Policy, commit: str) -> Parsed:
    """All notes of a commit. They have a cache of their own, since they can take megabytes."""
    if not commit:
        return _read_work_tree(repo, policy)[0]
    path, place = repo.local_path("all-notes.cache"), [policy.memory_root, commit]
    cache = _read_cache(path)
    parsed: Parsed = cache.get("parsed", {})
    if cache.get("place") != place:
        parsed = read_commit(repo, policy, commit, parsed)
        _write_cache(path, {"place": place, "parsed": parsed})
    return parsed


def _rebuild(repo: Repo, policy: Policy, old: dict[str, Any]) -> dict[str, Any]:
    names = _candidates(policy)
    if repo.git_dir and (default := _origins_default(repo)):
        names.insert(0, default)
    # They are taken before the reading, so that a change during it is seen the next time.
    refs = _ref_files(names)
    watched: list[str] = []
    signatures = _signatures(repo, refs, [])
    branch, commit = _find_branch(repo, names) if repo.git_dir else ("", "")
    if commit and commit == old.get("commit"):
        content = old
    elif commit:
        content = _for_start(_parsed(repo, policy, commit), policy)
    else:
        parsed, watched = _read_work_tree(repo, policy)
        content = _for_start(parsed, policy)
        signatures += _signatures(repo, [], watched)
    place = {"branch": branch, "commit": commit, "refs": refs, "watched": watched}
    return {**content, **place, "signatures": signatures}


def load(repo: Repo, policy: Policy) -> TeamNotes:
    """If the notes cannot be read, the last that could are returned, with a problem."""
    if not policy.local_memory:
        return TeamNotes({})
    path = repo.local_path("notes.cache")
    settings = [policy.memory_root, policy.limits, *_candidates(policy)]
    cache = _read_cache(path)
    if cache.get("settings") != settings:
        cache = {}
    if not cache or cache["signatures"] != _signatures(repo, cache["refs"], cache["watched"]):
        try:
            cache = {**_rebuild(repo, policy, cache), "settings": settings}
            _write_cache(path, cache)
        except (Refusal, OSError) as error:
            problem = f"The team's notes may be out of date: {error}"
            cache["problems"] = [problem, *cache.get("problems", [])]
    if "commit" not in cache:
        return TeamNotes(cache)
    return TeamNotes(cache, lambda: _parsed(repo, policy, cache["commit"]))
