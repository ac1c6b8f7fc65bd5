"""A small scratch project, and helpers that analyse a command against it."""

import os
from pathlib import Path

from tierkeep.shell import Context, Effects, effects

PROTECTED = (".env", "vault/a/core.md", "vault/a/log.txt", "vault/b/core.md")
FILES = {
    **dict.fromkeys(PROTECTED, "one\n"),
    "notes.txt": "note\n",
    "src/app.py": "print(1)\n",
    "src/app.pyc": "",
    "docs/guide.md": "See .env\n",
    "vault/report.csv": "a,b\n",
    "template/core.md": "new\n",
    "env.diff": "--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-one\n+two\n",
    "app.diff": "--- a/src/app.py\n+++ b/src/app.py\n@@ -1 +1 @@\n-print(1)\n+print(2)\n",
}


def build(root: Path) -> Path:
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / ".git").mkdir()
    (root / "link").symlink_to("vault/a")
    return root.resolve()


def analyse(command: str, root: Path) -> Effects:
    def watched(folder: str) -> list[str]:
        return [str(root / name) for name in PROTECTED if (root / name).is_relative_to(folder)]

    return effects(command, Context(str(root), {"HOME": str(root.parent)}, watched))


def files_changed(found: Effects, root: Path, names=PROTECTED) -> set[str]:
    """The files among `names` that the predicted writes change, with symlinks resolved."""
    hit = set()
    for write in found.writes:
        folder, name = os.path.split(os.path.normpath(write.path))
        path = Path(folder).resolve() / name
        path = path.resolve() if write.action == "write" else path
        for each in names:
            if root / each == path or (write.action == "remove" and path in (root / each).parents):
                hit.add(each)
    return hit


def commands(table: str) -> list[str]:
    """One command a line, in which ⏎ stands for a line break."""
    return [line.strip().replace("⏎", "\n") for line in table.splitlines() if line.strip()]
