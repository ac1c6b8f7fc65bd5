import os

import pytest

from tierkeep.memory.capture import command_fixes
from tierkeep.rules.command_conditions import is_avoided
from tierkeep.shell import Context, effects


def lesson(failed, worked):
    commands = [command_fixes.parse(text, "/repo") for text in (failed, worked)]
    return command_fixes.lesson(*commands) if all(commands) else None


def is_held(avoid, instead, command):
    return is_avoided(avoid, instead, command, effects(command, Context("/repo", os.environ)))


@pytest.mark.parametrize(
    ("failed", "worked", "avoid", "instead"),
    [
        ("pytest", "PYTHONPATH=src pytest", "pytest", "PYTHONPATH=src pytest"),
        ("pytest -q tests/a.py", "uv run pytest tests/a.py | tail", "pytest", "uv run pytest"),
        ("pytest", "python -m pytest", "pytest", "python -m pytest"),
        ("cd /repo && npm test", "cd /repo/web && npm test", "npm test", "cd web && npm test"),
        ("npm install", "pnpm install", "npm install", "pnpm install"),
        ("npm ci", "npm ci --legacy-peer-deps", "npm ci", "npm ci --legacy-peer-deps"),
        ("python run.py", "python3 run.py", "python run.py", "python3 run.py"),
        ("docker-compose up", "docker compose up", "docker-compose up", "docker compose up"),
        ("cargo test", "cargo test --features db", "cargo test", "cargo test --features db"),
        ("make --jobs=9 all", "make all", "make --jobs=9 all", "make all"),
        ("CI=1 make", "make", "CI=1 make", "make"),
        ("pytest", ". env/bin/activate; pytest", "pytest", ". env/bin/activate && pytest"),
        ("pytest", ".venv/bin/pytest", "pytest", ".venv/bin/pytest"),
        ("gradle build", "./gradlew build", "gradle build", "./gradlew build"),
    ],
)  # fmt: skip
def test_another_form_gives_a_lesson_that_holds_only_the_first(failed, worked, avoid, instead):
    assert lesson(failed, worked) == (avoid, instead)
    assert is_held(avoid, instead, failed) and not is_held(avoid, instead, worked)


@pytest.mark.parametrize(
    ("failed", "worked"),
    [
        ("pytest", "pytest"),
        ("pytest", "pytest -v"),
        ("pytest", "pytest tests/test_a.py"),
        ("pytest tests/test_a.py", "pytest tests/test_b.py"),
        ("pytest", "pytest -k login"),
        ("pytest", "pytest --version"),
        ("pytest", "pytest || true"),
        ("pytest", "pip install pytest"),
        ("pytest", "uv add pytest"),
        ("pytest", "python -m pip install pytest"),
        ("npm test", "npm install"),
        ("npm test", "npm run lint"),
        ("npm test", "npm install && npm test"),
        ("mypy a.py", "black a.py"),
        ("ruff check", "ruff check --fix"),
        ("deploy", "API_TOKEN=abc123 deploy"),
        ("echo 'open", "echo open"),
    ],
)
def test_a_different_or_smaller_job_gives_none(failed, worked):
    assert lesson(failed, worked) is None
