"""Every stored format's version, and the code that checks and migrates what was stored.

To change a format, raise its version below and add a migration from the version before.
"""

from __future__ import annotations

from tierkeep.workspace import files, jsontext
from tierkeep.workspace.errors import newer_format

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, Generic, Literal, TypedDict, TypeVar

    Content = TypeVar("Content")
    # Content that its reader validates, or copies into an object of its own.
    Fields = dict[str, Any]

    # Keys are optional wherever `Format.read` is used, since a missing file reads as empty.
    class CarriedMemory(TypedDict, total=False):
        files: Fields

    class JobHistory(TypedDict, total=False):
        runs: list[Fields]

    class MeshIdentity(TypedDict, total=False):
        key: str
        root: str
        origin: str
        config: list[int]

    class LocalLayout(TypedDict, total=False):
        tracked: list[str]

    class NotesSeen(TypedDict, total=False):
        commit: str

    class PipelineTurn(TypedDict, total=False):
        tree: str

    class WaitingSave(TypedDict):
        tool: str
        arguments: object
        caller: dict[str, str]
        at: float

else:  # Importing `typing` would slow every hook down.
    Content = None

    class Generic:
        def __class_getitem__(cls, parameter):
            return cls


class Format(Generic[Content]):
    """One stored format. Its versions count up from 1.

    `key` holds the version in a stored object, and `unversioned` is the version of an object
    without that key. None makes a missing version malformed.

    `malformed` says what a version that was never valid means. With "newer" the content is treated
    as a newer Tierkeep's, with "damaged" reading it raises ValueError, and with "unchecked" it is
    passed on to the reader's own validation.

    `migrations[n]` takes content in version n and returns it in version n + 1, without changing
    an object that it was given. A `derived` format needs none, because its content is rebuilt.
    """

    def __init__(
        self,
        version: int,
        *,
        key: str = "v",
        unversioned: int | None = None,
        malformed: Literal["newer", "damaged", "unchecked"] = "newer",
        migrations: Mapping[int, Callable[[Any], Any]] | None = None,
        derived: bool = False,
    ) -> None:
        self.version = version
        self.key = key
        self.unversioned = unversioned
        self.malformed = malformed
        self.migrations = migrations or {}
        self.derived = derived

    def version_of(self, stored: Mapping[str, object]) -> object:
        return stored.get(self.key, self.unversioned)

    def can_read(self, version: object) -> bool:
        """Whether this is the current version, or one that can be migrated."""
        return version in (self.version, *self.migrations)

    def is_newer(self, version: object) -> bool:
        """Whether content in this version must be left for a newer Tierkeep."""
        if self.malformed == "newer":
            return version not in range(1, self.version + 1)
        return isinstance(version, (int, float)) and version > self.version

    def migrate(self, content: Any, version: object, name: str) -> Content:
        """Bring content to the current version. Raises Refusal, with `name`, if it is newer.

        Call this directly for text and databases, whose migrations also update the stored version.
        """
        if self.is_newer(version):
            raise newer_format(name, version)
        if not isinstance(version, (int, float)):
            if self.malformed == "damaged":
                raise ValueError("it has no version")
        elif self.can_read(version):
            for step in range(int(version), self.version):
                content = self.migrations[step](content)
        migrated: Content = content
        return migrated

    def upgrade(self, stored: Mapping[str, object], name: str) -> Content:
        """Migrate a parsed object that holds its own version. A current one is returned as is."""
        version = self.version_of(stored)
        upgraded: Any = self.migrate(stored, version, name)
        if version != self.version and self.can_read(version):
            upgraded = {**upgraded, self.key: self.version}
        content: Content = upgraded
        return content

    def upgrade_or_none(self, stored: object) -> Content | None:
        """Like `upgrade`, for readers that skip whatever they cannot read."""
        if isinstance(stored, dict) and self.can_read(self.version_of(stored)):
            return self.upgrade(stored, "")
        return None

    def with_version(self, content: Content) -> dict[str, object]:
        """The object to store, with the current version as its first key."""
        stored: dict[str, Any] = {self.key: self.version}
        stored.update(content)  # type: ignore[call-overload]
        return stored

    def read(self, path: str, name: str = "") -> Content:
        """A JSON file's upgraded content, without the version. Empty if missing or damaged."""
        stored: Any = jsontext.read_object(path)
        if stored:
            stored = self.upgrade(stored, name or path)
            stored.pop(self.key, None)
        content: Content = stored
        return content

    def write(self, path: str, content: Content, *, durable: bool = True) -> None:
        files.write(path, jsontext.dumps(self.with_version(content)).encode(), durable=durable)


def parse_version(text: str) -> int | str:
    """A version that was stored as text. A malformed one stays text, cut to fit in a message."""
    text = text[:20]
    return int(text) if text.isdecimal() and str(int(text)) == text else text


# In the memory root.
MEMORY_FILE: Format[list[str]] = Format(1, key="format", unversioned=1)
TEAM_FILE: Format[str] = Format(1, key="format", unversioned=1)
NOTE: Format[str] = Format(1, key="format", unversioned=1)
EVENT_LOG: Format[str] = Format(1, unversioned=1, malformed="unchecked")
RECORD_HEADER: Format[dict[str, str]] = Format(1)
TASK_LIST: Format[Fields] = Format(1, key="version", malformed="unchecked")
PIPELINE_RUN: Format[Fields] = Format(
    2, malformed="damaged", migrations={1: lambda run: {**run, "questions": []}}
)
SKILL_SOURCE: Format[Any] = Format(1, key="version")
HELD_MESSAGE: Format[Any] = Format(1)

# Committed configuration.
POLICY_SOURCE: Format[Fields] = Format(1, key="version", unversioned=1, malformed="unchecked")
COMPILED_POLICY: Format[Any] = Format(1, key="version")
PIPELINE: Format[Fields] = Format(1, key="version", unversioned=1, malformed="unchecked")
INSTALL_MANIFEST: Format[Fields] = Format(1, key="version", unversioned=1)
# The key is not `version`, which other programs that read cron.json may use.
SCHEDULE: Format[Fields] = Format(1, key="tierkeep_version", unversioned=1)

# Databases. A migration is given the open database.
MESH_DATABASE: Format[object] = Format(1, key="version")
API_DATABASE: Format[object] = Format(1, key="user_version", malformed="unchecked")

# Local state.
JOURNAL_LINE: Format[Fields] = Format(1)
LOCAL_LAYOUT: Format[LocalLayout] = Format(1)
QUEUED_NOTE: Format[Fields] = Format(1)
NOTES_SEEN: Format[NotesSeen] = Format(1)
WAITING_SAVE: Format[WaitingSave] = Format(1)
REQUEST: Format[Fields] = Format(1)
AMENDMENT: Format[Fields] = Format(1)
REVIEW: Format[Fields] = Format(1, unversioned=1)
CARRIED_MEMORY: Format[CarriedMemory] = Format(1, unversioned=1)
DISCARD_RECORD: Format[Fields] = Format(1)
LAST_GIT_STEP: Format[Fields] = Format(1)
CRON_STATE: Format[Fields] = Format(1, malformed="damaged")
JOB_HISTORY: Format[JobHistory] = Format(1, unversioned=1)
PIPELINE_CLAIM: Format[Fields] = Format(1, malformed="damaged")
PIPELINE_TURN: Format[PipelineTurn] = Format(1, unversioned=1)
LAST_DIGEST: Format[Fields] = Format(1, key="version", malformed="damaged")
MESH_IDENTITY: Format[MeshIdentity] = Format(1, key="version", unversioned=1)

# Local state that is rebuilt when it is in another version.
BASELINE: Format[Fields] = Format(1, derived=True)
NOTES_CACHE: Format[Fields] = Format(1, derived=True)
RECALL_TRIGGERS: Format[Fields] = Format(1, derived=True)
SESSION_STATE: Format[Fields] = Format(1, derived=True)
OPEN_CALL: Format[Fields] = Format(1, derived=True)

# Caches and short-lived notes. They record a version, which their readers do not check yet.
POLICY_CACHE: Format[Fields] = Format(1, derived=True)
ADOPTED_ENGINE: Format[Fields] = Format(1, derived=True)
APPROVAL_PASS: Format[Fields] = Format(1, derived=True)
CRON_START: Format[dict[str, list[str]]] = Format(1, derived=True)
NEW_FILES_NOTE: Format[dict[str, list[str]]] = Format(1, derived=True)
RAW_GIT_NOTE: Format[Fields] = Format(1, derived=True)
