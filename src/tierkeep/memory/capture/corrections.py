"""Finds the sentences of a prompt that correct the agent or give it a standing instruction.

It goes by English wording. A sentence that is missed is still in the past sessions, while one that
is taken wrongly costs a turn. So it takes only those that are worded as a rule.
"""

from __future__ import annotations

from tierkeep.memory import similarity
from tierkeep.workspace.text.sanitizer import one_line

MAX_PER_PROMPT = 3
_MAX_LENGTH = 300
_MAX_PROMPT = 10_000


def _phrases(text: str) -> tuple[str, ...]:
    """Each is padded with spaces, so that it matches whole words. `^` is the start of a clause."""
    return tuple([f" {' '.join(phrase.split())} " for phrase in text.split(",")])


# These say outright that what follows is meant to last.
_FROM_NOW_ON = _phrases("""
    from now on, from here on, going forward, ^ in future, in future ^, in the future please,
    ^ in the future, for future, for the future, ^ next time, for next time, later sessions,
    future sessions, whenever you, every time you, any time you, anytime you, each time you,
    do you keep
""")
_LASTING = _phrases("""
    ^ remember that, ^ remember this, ^ remember to, ^ remember we, ^ remember ^, ^ remember the,
    ^ remember i, ^ keep in mind, ^ bear in mind, ^ dont forget that, ^ note to self, as a rule,
    general rule, house rule, ground rule, team rule, standing rule, rule of thumb, ^ rule ^,
    ^ new rule, the rule is, the rule here, our rule, our convention, our conventions, our policy,
    our standard, our style, house style, by convention, the convention, team convention,
    team agreed, we agreed, we decided, weve decided, a habit, off limits, how we do, way we do,
    ive told you, i told you, i already told, i keep telling, told you before, how many times do i,
    how many times have i, like i said, as i said, should have said, should have mentioned,
    ^ you keep, ^ you always, dont ever, do not ever,
    never ever, never again, do that again, do this again,
    i prefer, i always want, i never want, i dont ever
""")
# These state a rule, unless the sentence is limited to this once.
_RULES = _phrases("""
    ^ always, ^ never, ^ prefer, ^ by default, you should always, you should never, you must always,
    you must never, we always, we never, we only use, we prefer, we avoid, ^ we use, ^ we dont,
    ^ we do not, ^ we call, ^ we put, ^ we keep, ^ we write, ^ we name, ^ we stick, we no longer,
    we moved, we switched, we dropped, we stopped, this repo uses, this project uses,
    this codebase uses, ^ dont use, ^ do not use, ^ stop using, ^ avoid using
""")
_WHOLE_PROJECT = _phrases("""
    in this repo, in this repository, in this project, in this codebase, in our code, around here,
    in our codebase, in our repo, on this project, on this team, for this repo, for this project,
    whole project, across the project, across the codebase, project wide
""")
_CONTRASTS = _phrases("^ not, ^ never, instead of, rather than")
_LOCAL = _phrases(
    "this, that one, we should, i think, we need, ^ use a, ^ use an, ^ its the, ^ its not"
)
_ORDERS = _phrases("we, always, never, must, ^ use, dont, do not")
# After "no", or with a phrase for the whole project, these say how things are done.
_STATES_A_WAY = _ORDERS + _phrases("goes, go in, go next, belong, belongs, live in, lives in")
_REBUTTALS = ("no,", "no.", "no -", "nope", "wrong", "that's wrong", "that is wrong", "that's not")
_THIS_ONCE = _phrases("""
    for now, right now, this time, this once, this one, this change, this task, this pr, today, yet,
    temporarily, for the moment, this session, this function, this file, this test
""")
# These look like the phrases above, but are about something else.
_NO_RULE = _phrases("""
    never mind, we dont need, we dont have, we dont know, we dont get, we dont see, we dont seem,
    we do not need, we do not have, we always get, we always see, we never get, we never got,
    we never see, we only need, we only get, we only have, we only see, always fails,
    always returns, never works, ^ never seen, ^ never heard, i prefer the, i prefer option,
    i prefer this, i prefer that, stop typing, stop polling, where we always, where we never,
    why we always, why we never, which we always, which we never, not in future
""")
_ASKS = _phrases("""
    ^ why, ^ what, ^ which, ^ where, ^ when did, ^ who, ^ do, ^ does, ^ did, ^ is, ^ are,
    ^ how does, ^ how do, ^ find, ^ search, ^ list, ^ check, ^ explain, ^ show, ^ can you explain,
    ^ can you show, ^ can you tell, ^ could you explain, ^ tell me, ^ describe
""")
# A clause may begin with these before it says anything.
_FILLERS = (
    "no", "nope", "please", "pls", "and", "but", "also", "actually", "ok", "okay", "oh", "btw",
    "fyi", "just", "so", "hey", "ugh", "wait", "sorry", "yes", "well",
)  # fmt: skip
_CLAUSE_ENDS = {ord(char): " ^ " for char in ",;:—–()"}
_PLAIN = {**_CLAUSE_ENDS, **{ord(char): " " for char in '.!?*_"`-'}, ord("'"): "", ord("’"): ""}


def _own_lines(prompt: str) -> list[str]:
    """Leave out what was pasted: code, quotations, indented output and attachments."""
    lines, is_pasted = [], False
    for line in prompt[:_MAX_PROMPT].splitlines():
        if line.lstrip().startswith(("```", "~~~")):
            is_pasted = not is_pasted
        elif line.startswith("<") and line.rstrip().endswith(">") and line.count("<") == 1:
            is_pasted = not line.startswith("</")
        elif not (is_pasted or line.startswith((">", "    ", "\t", "<", "#", "//"))):
            lines.append(line.strip().removeprefix("- ").removeprefix("* "))
    return lines


def _sentences(line: str) -> list[str]:
    for mark in ".!?":
        line = line.replace(f"{mark} ", f"{mark}\n")
    line = line.replace("e.g.\n", "e.g. ").replace("i.e.\n", "i.e. ")
    return [sentence.strip() for sentence in line.split("\n") if sentence.strip()]


def _plain(sentence: str) -> str:
    """Lower-case words with `^` before each clause, and without fillers or quoted text."""
    words = ["^"]
    unquoted = " it ".join(sentence.replace("“", '"').replace("”", '"').split('"')[::2])
    for word in unquoted.lower().replace(" - ", ",").translate(_PLAIN).split():
        if not (words[-1] == "^" and word in (*_FILLERS, "^")):
            words.append(word)
    return f" {' '.join(words)} ^ "


def _has(plain: str, phrases: tuple[str, ...]) -> bool:
    return any(phrase in plain for phrase in phrases)


def _is_about_a_habit(plain: str) -> bool:
    """ "Stop adding comments" and "don't use lodash again" are, and "stop the server" is not."""
    after = [plain.partition(f" ^ {verb} ")[2].partition(" ")[0] for verb in ("stop", "quit")]
    forbids = _has(plain, (" ^ dont ", " ^ do not "))
    return any(word.endswith("ing") for word in after) or (forbids and " again ^ " in plain)


def _is_rebuttal(sentence: str) -> bool:
    return sentence.lower().replace("’", "'").startswith(_REBUTTALS)


def _is_rule(sentence: str, follows_rebuttal: bool = False) -> bool:
    plain = _plain(sentence)
    if _has(plain, _NO_RULE) or plain.count(" ") < 5:
        return False
    if plain.startswith(_ASKS) and not plain.startswith((" ^ do not ", " ^ do that ")):
        # "What is our policy?" is a question, and "check the log first from now on" is not.
        return _has(plain, _FROM_NOW_ON)
    if _has(plain, _FROM_NOW_ON + _LASTING):
        return True
    if sentence.endswith("?") or _has(plain, _THIS_ONCE) or sentence.startswith("("):
        return False
    if _has(plain, _RULES) or _is_about_a_habit(plain):
        return True
    # "Use uv, not pip" is a correction. "Return None instead of raising" is a task.
    if _has(plain, _CONTRASTS) and _has(plain, (" ^ use ", " ^ run ", " ^ its ", " ^ we ")):
        return _has(plain, _WHOLE_PROJECT) or not _has(plain, _LOCAL)
    is_general = _has(plain, _WHOLE_PROJECT) or _is_rebuttal(sentence) or follows_rebuttal
    return is_general and _has(plain, _STATES_A_WAY)


def find(prompt: str) -> list[str]:
    """The sentences, safe to quote. One that points to another comes with its whole short line."""
    found = []
    for line in _own_lines(prompt):
        sentences = _sentences(line)
        rules = [sentence for sentence in sentences if _is_rule(sentence)]
        points = any(_has(_plain(rule), (" that ", " it ", " this ^ ", " them ")) for rule in rules)
        # In "No, that is wrong. Use X.", the first sentence makes the second one a correction.
        if not rules and len(sentences) > 1 and _is_rebuttal(sentences[0]):
            points = not _has(_plain(sentences[0]), _THIS_ONCE) and _is_rule(sentences[1], True)
        found += [line] if points and len(line) <= _MAX_LENGTH else rules
    return [one_line(text, _MAX_LENGTH) for text in found[:MAX_PER_PROMPT]]


def claim_of(text: str) -> set[str]:
    """The stems of what a sentence says, without the words that only make it a rule.

    What a clause rejects is marked, so that "npm, not pnpm" differs from "pnpm, not npm".
    """
    plain = _plain(text)
    for phrase in (" from now on ", " going forward ", " remember ", " always "):
        plain = plain.replace(phrase, " ")
    for phrase in (" dont ", " never ", " instead of ", " rather than ", " over "):
        plain = plain.replace(phrase, " not ")
    claim = set()
    for clause in plain.split("^"):
        wanted, negation, rejected = clause.partition(" not ")
        claim |= similarity.terms(wanted + negation)
        claim |= {f"not {stem}" for stem in similarity.terms(rejected)}
    return claim


def is_worded_as_rule(text: str) -> bool:
    return _has(_plain(text), _ORDERS + _CONTRASTS + _RULES)
