"""What recall adds to the hooks, with 10,000 entries. Exits 1 over a target.

Half are team notes, and half were evicted, 20 to a file. 200 of them are lessons about commands.
The text is drawn from 20,000 made-up words by Zipf's law.
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from recall import WEIGHTS, WORDS
from rig import Case, Installed, compare

from hooks import COMPOUND
from tierkeep.memory import metadata, records, tiers
from tierkeep.memory.caller import Caller
from tierkeep.memory.notes.note import Note

ENTRIES, LESSONS, IN_A_FILE = 10_000, 200, 20
PROGRAMS = ("npm run", "python3 -m", "make", "docker compose")
KNOWN = "The ORM is pinned, and src/db.py raises LegacyQueryError with any later one"


def sentence(chance: random.Random, length: int) -> str:
    return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=length))


def repository(root: Path, count: int, *, checked_out: bool = False) -> Installed:
    """Unless the notes are `checked_out`, the check around a call does not have to watch them."""
    repo, chance = Installed(root), random.Random(0)
    texts = [
        KNOWN,
        *[f"{sentence(chance, chance.randint(8, 40))} src/m{n}.py" for n in range(count - 1)],
    ]
    (root / "src").mkdir()
    (root / "src/db.py").touch()
    (root / "data/agents/default/notes").mkdir()
    for n, text in enumerate(texts[: count // 2]):
        fields = {"id": f"n{n}", "at": "2026-05-28"}
        if 0 < n <= LESSONS:
            fields["avoid"] = metadata.encode(f"{PROGRAMS[n % len(PROGRAMS)]} job{n}")
        path = f"data/agents/default/notes/n{n}.md"
        (root / path).write_bytes(Note(path, "default", tiers.HISTORY, text, fields).render())
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "gc.auto=0"]
    steps = [["add", ".", ":!*/notes/*"], ["commit", "-qm", "Start"], ["branch", "older"]]
    steps += [
        ["add", "."],
        ["commit", "-qm", "Notes"],
        *([] if checked_out else [["switch", "-q", "older"]]),
    ]
    for words in steps:
        subprocess.run([*git, *words], cwd=root, check=True)
    archive = root / ".git/tierkeep/local/memory/default/archive"
    archive.mkdir(exist_ok=True)
    for start in range(count // 2, count, IN_A_FILE):
        made = [
            records.new("evicted", t, Caller("default"), 1.78e9) for t in texts[start:][:IN_A_FILE]
        ]
        (archive / f"2026-05-28-{start}.md").write_text("\n".join(record.text for record in made))
    return repo


def cold_prompts(repo: Installed) -> str:
    """Delete the index, and send a prompt until it is served."""
    repo.fire("sessionStart")
    repo.tierkeep("recall", "ORM")
    shutil.rmtree(repo.root / ".git/tierkeep/recall")
    began = time.perf_counter()
    answer = repo.fire("userPromptSubmitted", prompt="upgrade the ORM")
    first = f"the first prompt takes {time.perf_counter() - began:.2f} s"
    if "pinned" in answer:
        return f"{first}, and is served"
    while "pinned" not in repo.fire("userPromptSubmitted", prompt="upgrade the ORM"):
        if time.perf_counter() - began > 120:
            sys.exit("The index was never built.")
        time.sleep(0.2)
    return f"{first} and gets nothing. The index is ready after {time.perf_counter() - began:.1f} s"


def cases(repo: Installed) -> list[Case]:
    def prompt(name: str, expected: str, text: str) -> Case:
        return repo.case(
            name, "userPromptSubmitted", 6.0, expected, prompt=text, sessionId=f"{name}UNIQUE"
        )

    def command(name: str, expected: str, text: str) -> Case:
        case, *after = repo.call(name, 3.0, expected, "bash", command=text)
        case.last = after[0] if after else None
        return case

    chance = random.Random(1)
    output = "\n".join(
        [*[f"error: {sentence(chance, 8)}" for _ in range(30)], "LegacyQueryError in db.py"]
    )
    result = {"resultType": "success", "textResultForLlm": f"{output}\n<exited with exit code 1>"}
    failing = {"toolName": "bash", "toolArgs": {"command": "pytest -q"}}
    failure = repo.case(
        "a failure", "postToolUse", 6.0, "pinned", **failing, toolResult=result, sessionId="fUNIQUE"
    )
    failure.first = repo.case("", "preToolUse", None, "", **failing, sessionId="fUNIQUE")
    held = {"toolName": "bash", "toolArgs": {"command": "make job2"}, "sessionId": "hUNIQUE"}
    read = {"toolName": "view", "toolArgs": {"path": "src/db.py"}, "sessionId": "rUNIQUE"}
    return [
        prompt('"go on"', "", "go on"),
        prompt("a short prompt", "pinned", "upgrade the ORM"),
        prompt("a prompt of 60 words", "pinned", f"{sentence(chance, 48)} {KNOWN}"),
        failure,
        command("a command that no lesson is about", "", COMPOUND),
        repo.case("a command that is held", "preToolUse", None, '"deny"', **held),
        *repo.call("a read that no entry is about", 3.0, "", "view", path="README.md"),
        repo.case("a first read that one is about", "preToolUse", None, "pinned", **read),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        small, large = (repository(Path(folder) / str(n), n) for n in (500, ENTRIES))
        print(f"With 500 entries and no index, {cold_prompts(small)}.")
        print(f"With {ENTRIES:,}, {cold_prompts(large)}.\n")
        watched = repository(Path(folder) / "watched", ENTRIES, checked_out=True)
        cold_prompts(watched)
        also = [
            replace(c, name=f"{c.name}, notes checked out", target=None)
            for c in cases(watched)[3:5]
        ]
        return int(not compare(cases(large) + also, rounds))


if __name__ == "__main__":
    sys.exit(main())
