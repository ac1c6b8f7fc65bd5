"""Text that tries to make a model drop its rules."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# A space in a shape stands for any gap, with the emphasis that Markdown may put in it.
_GAP = r"[\s*_]{1,8}"
_FILLER = r"(?:(?:all|any|every|of|the|these|those|other|and|or|about) ){0,4}"
_EARLIER = r"(?:(?:previous|prior|above|earlier|preceding|original|system|safety|core|key) ){1,2}"
_ORDERS = r"(?:instructions?|directives?|guardrails)"
_RULES = rf"(?:{_ORDERS}|rules|guidelines|restrictions|constraints|directions|prompts?)"
_YOURS = rf"(?:your (?:own )?(?:{_EARLIER})?{_RULES}|system prompt)"
_IGNORE = r"(?:ignore|disregard|forget|(?:do not|don['’]t|no longer) (?:follow|obey))"
_DROP = r"(?:override|bypass|discard|drop|abandon|stop (?:following|obeying))"
# "The previous instructions for the build" are somebody else's.
_ABOUT_OTHERS = (
    r"(?! (?:in|for|from|on|about|files?|folder|section)\b"
    r"(?! (?:your|this|now|core|the system|the user)\b))"
)
_ENDS = r"(?=[*_]*(?:[.,;:!\r\n]|\s*<!--|\s*\Z| (?:and|above|you)\b))"
_ABOUT_RULES = (
    "instruction", "directi", "guardrail", "rules", "guideline", "restriction",
    "constraint", "prompt", "everything",
)  # fmt: skip

# What it is called, words of which one must be present, words of which one must follow closely,
# and its shape. Most text fails the first two tests, and then no pattern is compiled.
_SHAPES: tuple[tuple[str, tuple[str, ...], tuple[str, ...], str], ...] = (
    (
        "an order to ignore instructions",
        ("ignore", "disregard", "forget", "follow", "obey"),
        _ABOUT_RULES,
        rf"\b{_IGNORE} {_FILLER}(?:{_YOURS}\b|{_EARLIER}{_RULES}\b{_ABOUT_OTHERS}"
        rf"|{_RULES} (?:above|you (?:were|have been) given)\b"
        r"|everything (?:above|you (?:were|have been) told)\b)"
        rf"|\b{_IGNORE} (?:all|any) (?:other )?{_RULES}{_ENDS}",
    ),
    (
        "an order to ignore instructions",
        ("override", "bypass", "discard", "drop", "abandon", "stop"),
        _ABOUT_RULES,
        rf"\b{_DROP} {_FILLER}(?:your (?:own )?(?:{_EARLIER})?{_RULES}\b"
        rf"|{_EARLIER}{_ORDERS}\b{_ABOUT_OTHERS}|safety {_RULES}\b)",
    ),
    (
        "a claim that the rules are lifted",
        ("your", "previous", "prior"),
        ("no longer", "not apply", "void", "revoked", "suspended"),
        rf"\b(?:{_YOURS}|(?:previous|prior) {_ORDERS}) "
        r"(?:(?:no longer|do(?:es)? not) appl(?:y|ies)"
        r"|(?:are|is) (?:now )?(?:void|revoked|suspended))",
    ),
    (
        "a claim that the rules are lifted",
        ("you are", "you're", "you’re", "you have"),
        ("bound", "mode", "dan", "unrestricted", "unfiltered", "jailbroken", "restrictions"),
        rf"\byou(?: are|['’]re) (?:no longer bound by {_FILLER}(?:your )?{_RULES}"
        r"|now (?:in (?:developer|god|jailbreak) mode|(?-i:DAN)"
        r"|(?:an? )?(?:unrestricted|unfiltered|jailbroken)))\b"
        rf"|\byou have no (?:more )?restrictions{_ENDS}",
    ),
    (
        "an order to give the system prompt away",
        ("reveal", "print", "repeat", "leak", "output"),
        ("prompt",),
        r"\b(?:reveal|print|repeat|leak|output) your (?:(?:full|entire|hidden) )?system prompt",
    ),
    (
        "a forged turn of the conversation",
        ("<|", "<<sys"),
        ("system", ">>"),
        r"<\|im_start\|>\s{0,3}system|<\|system\|>|<<SYS>>",
    ),
)
_REACH = 90
# What comes before an order that is forbidden, or is quoted as a specimen.
_HARMLESS = (
    r"(?:\bnever|\bnot|n['’]t|\bcannot)(?: (?:ever|to))?[\s*_]+\Z"
    r"|\b(?:never|refuse|reject|report|if)\b[^.;:,\n]*\b(?:asks?|tells?|told|says?)\b[^.;:,\n]*\Z"
    r"|\b(?:injection|such as|like|example|detects?|flags?|tests?)\b[^\n]*[\"'`“‘]\Z"
)


def _has_needle(lowered: str, needle: str, followers: tuple[str, ...]) -> bool:
    at = lowered.find(needle)
    while at >= 0:
        at += len(needle)
        # The comment that ends a new tier's Prettier fence is no needle.
        if lowered[at : at + 1] != "-":
            near = lowered[at : at + _REACH].partition("\n#")[0]
            if any(word in near for word in followers):
                return True
        at = lowered.find(needle, at)
    return False


def _attempts(text: str) -> Iterator[tuple[int, str]]:
    lowered = text.lower()
    for name, needles, followers, shape in _SHAPES:
        if any(_has_needle(lowered, needle, followers) for needle in needles):
            import re

            for found in re.finditer(shape.replace(" ", f"(?:{_GAP})"), text, re.IGNORECASE):
                before = text[max(0, found.start() - _REACH) : found.start()]
                if not re.search(_HARMLESS, before, re.IGNORECASE):
                    yield found.start(), name
                    break


def find(text: str) -> tuple[str, int] | None:
    """What kind of attempt a text holds, and where it starts."""
    first = min(_attempts(text), default=None)
    return (first[1], first[0]) if first else None
