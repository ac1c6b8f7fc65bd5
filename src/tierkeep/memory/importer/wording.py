"""Tells from an item's own English words whether it is a rule or a person's preference.

`capture.corrections` knows how people state a rule in a prompt. A file of notes has more ways,
which in a prompt would only be the task at hand: "Run the tests", "Names must be short".
"""

from __future__ import annotations

import re

from tierkeep.memory.capture import corrections

_MAX_READ = 2000
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`]*`", re.DOTALL)
# The start of a sentence, or what follows a label or a condition.
_START = (
    r"(?:^|[.!;:]\s|\s[-–—]\s)\W{0,8}"
    r"(?:(?:if|when|whenever|before|after|for|in|on|unless|while|to)\b[^,.]{1,100},\s)?"
    r"(?:(?:please|also|then|first) )?"
)
_FIRM_ORDER = re.compile(
    rf"{_START}(?:always|never(?! (?:mind|seen|\w+[^e]ed)\b)|do not|don't|avoid|prefer"
    r"|make sure|ensure|be sure|remember to|under no circumstances)\b"
    r"|\b(?:must(?! have been)|mustn't|shall|may not(?! be\b| work\b)"
    r"|should(?: always| never| not|n't)|from now on|going forward|off.limits"
    r"|(?:is|are) (?:\w+ly )?(?:forbidden|prohibited|banned|mandatory|not allowed|not permitted)"
    r"|(?:said|asked|told)(?: me| us)? (?:not to|never to|to never|to always))\b"
)
_VERBS = """add adhere aim annotate answer apply ask assume be branch bump call catch check choose
cite clean comment commit confirm consult cover create declare default define delete deploy describe
document edit escape explain export extend favor favour fix follow format generate give group handle
implement import include indent inject install keep leave let limit link lint log maintain make mark
match mention merge minimise minimize mock move name open organise organize pass pin place preserve
push put raise read rebase reduce refer regenerate register rely remove rename replace reply report
respect respond restart return reuse review roll run sanitize save search separate set sign skip
sort split squash start stay stick stop store tag tell test throw treat try update use validate
verify wait wrap write"""
_ORDER = re.compile(rf"{_START}(?:{'|'.join(_VERBS.split())}) (?!of\b)([^.;,]*)")
# Any other word is an order too if an object follows it, as in "Render the real component".
_NO_VERBS = """about above across after against all along also although among and around as at
because before behind below between both but by despite even for from half here however if in inside
into just like maybe near not now of on once only onto or outside over per perhaps since so
sometimes than that then there though through to today under unless unlike until upon via what when
where whether which while why with within without yesterday yet broke built did found gave got had
kept left lost made met ran said saw sent spent took went wrote"""
_OTHER_ORDER = re.compile(
    rf"^(?!(?:{'|'.join(_NO_VERBS.split())}) )[a-z]{{3,}}(?<!ed)(?<!ing)(?<!ly)(?<![^s]s) "
    r"(?:the|an?|all|any|every|each|your) "
)
# Many of the listed verbs are nouns too. "Test coverage was 71%" has a verb of its own after them.
_STATEMENT = re.compile(
    r"(?:(?!(?:the|a|an|all|every|each|your|that|what|it|for|in|to|with)\b)\S+ ){0,3}?"
    r"(?:is|are|was|were|has|have|had|went|took|takes?|runs|lives?|fails|uses|includes?|contains?"
    r"|\w{3,}[^e]ed(?= (?:after|because|by|from|on|when)\b|$))\b"
)
_REQUIREMENT = re.compile(
    rf"{_START}(?:no (?!longer|one\b)\w|only\b)"
    r"|\b(?:should(?! have| try)|(?:needs?|has|have) to|(?:is|are) required)\b|\bonly\W*$"
)
_PREFERENCE = re.compile(
    r"\b(?:prefers|dislikes|hates|preferred)\b(?! by)|(?:^|[.:] )likes\b"
    r"|\b(?:i|user|he|she|they) (?:\w+ly |always |never )?"
    r"(?:prefer|likes?|loves?|dislike|hate|wants?|expects?|(?:do|does)(?: not|n't) (?:like|want))\b"
    r"|\b(?:wants|likes|expects) (?:to (?:see|be|review|approve|know)|me to|you to|us to)\b"
)


def _plain(text: str) -> str:
    """In lower case, on one line, and without code, quotations or emphasis."""
    words = _CODE.sub("code", text[:_MAX_READ]).lower().replace("’", "'")
    words = re.sub(r'"[^"\n]*"|“[^”\n]*”', "it", words).replace("*", "")
    return " ".join(re.sub(r"\n\s*(?:[-+]|\d+\.) ", ". ", words).split())


def is_preference(text: str) -> bool:
    return bool(_PREFERENCE.search(_plain(text)))


def is_firm_rule(text: str) -> bool:
    """Whether it is a rule wherever it stands, as "Never push to main" is even in a diary."""
    return bool(_FIRM_ORDER.search(_plain(text)))


def reads_as_rule(text: str) -> bool:
    """Whether it is a rule unless its heading says otherwise: "Add a test" may be a task."""
    plain = _plain(text)
    is_order = any(not _STATEMENT.match(order[1]) for order in _ORDER.finditer(plain))
    return is_order or bool(
        _OTHER_ORDER.match(plain) or _REQUIREMENT.search(plain) or corrections.find(plain)
    )
