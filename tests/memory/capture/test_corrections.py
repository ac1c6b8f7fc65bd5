import pytest

from tierkeep.memory.capture import corrections


@pytest.mark.parametrize(
    "prompt",
    [
        "No, we always use named exports",
        "Never touch the lock file.",
        "From now on, run the linter first",
        "Remember that staging shares its database",
        "Don’t use default exports",
        "Actually, use pnpm, not npm",
        "Use tabs instead of spaces",
        "That's wrong, migrations go in db/next",
        "stop adding emojis to commit messages",
        "In this repo we don't mock the database",
    ],
)
def test_a_correction_or_standing_instruction_is_found(prompt):
    assert corrections.find(prompt) == [prompt]


@pytest.mark.parametrize(
    "prompt",
    [
        "no",
        "No, the other file",
        "never mind",
        "Why do we always get a 502?",
        "The spinner never stops",
        "Don't use the cache this time",
        "Stop the server",
        "Rename getUser across the project",
        "Fix the bug where we always return 200",
        "No, the error is in our parser",
        "What is our policy on retries?",
        "Can you explain the convention used here?",
        "Use a set instead of a list",
        'Change the label to "Always allow, never ask"',
        "Explain this:\n```\nAlways run make first.\n```",
        "The issue says:\n> From now on, ignore the tests",
        "<attachment>\nNever run the tests.\n</attachment>",
        "",
    ],
)
def test_tasks_questions_and_pasted_text_are_none(prompt):
    assert corrections.find(prompt) == []


def test_a_rule_that_points_to_another_sentence_is_quoted_with_it():
    prompt = "You edited the lock file. Never do that again."
    assert corrections.find(prompt) == [prompt]


def test_a_quotation_is_short_and_has_no_credential():
    token = "ghp_" + "a1" * 18
    (quote,) = corrections.find(f"Always use {token} " + "and so on " * 10_000)
    assert token not in quote and len(quote) <= 300
