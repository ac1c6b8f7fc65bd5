"""What a description says of when its skill is to load, and which skills a phrase calls for."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import dataclass

from tierkeep.memory import similarity
from tierkeep.policy.definition_checks import Skill

_QUOTED = re.compile(
    r'["“„«「]([^"“”«»「」]{2,80})["”“»」]'
    r"|(?<!\w)['‘]((?:[^'‘’]|(?<=\w)['’](?=\w)){2,80})['’](?!\w)"
)
_CUE = re.compile(
    r"\b(?:when(?:ever)?|if|before|after|trigger\w*(?: phrases| words)?(?: on| by| includes?)?"
    r"|keywords?|(?:use[ds]?|useful|invoked?|activates?|load)(?: it| this)?(?: skill)? "
    r"(?:for|to|on|during|while)|wenn|falls|cuando|quand|lorsqu\w*|quando|wanneer|когда)\b"
    r"|[时時때]|とき|場合|用于",
    re.IGNORECASE,
)
_EXCLUSION = re.compile(
    r"\b(?:(?:do not|don['’]t|never) (?:use|trigger|load|invoke)|not for)\b.*?(?:[.;](?:\s|$)|$)",
    re.IGNORECASE,
)
_LISTING = re.compile(r"\b(?:triggers?|keywords?)\b", re.IGNORECASE)
_STOP_WORDS = """about any anything ask asked asks can could from has have help how i if into its
me mention mentions my need needs now or our person please request requests said say says should
skill so some someone something their them then there they up us use used user users want wants
what when whenever which who will would your"""
# The share of a phrase, by the weight of its words, that a description must hold.
_ENOUGH = {1: 0.6, 2: 0.3}
_STOP_TERMS = similarity.terms(_STOP_WORDS)


def _root(term: str) -> str:
    """So that `deployment` meets `deploy`, and `running` meets `run`."""
    root = re.sub(r"(?<=\w{4})(?:ment|ation|at|ion)$", "", term)
    return re.sub(r"(?<=\w\w)(?:(\w)\1|[iy])$", r"\1", root)


def _terms(text: str) -> frozenset[str]:
    return frozenset(map(_root, similarity.terms(re.sub(r"[^\w'’]+|_", " ", text)) - _STOP_TERMS))


def _wanted(skill: Skill) -> str:
    """The description, less what it says the skill is not for."""
    return _EXCLUSION.sub("", skill.description[:2000])


def phrases(skill: Skill) -> list[str]:
    """Those that the description quotes, and the items of what follows `when` and its like."""
    text = _wanted(skill)
    found = [double or single for double, single in _QUOTED.findall(text)]
    for sentence in re.split(r"[.!?](?:\s|$)", _QUOTED.sub("\0", text)):
        if cue := _CUE.search(sentence):
            items = re.split(r"[,;:]|\bor\b", sentence[cue.end() :])
            # A lone word from running text, as in "to read, write or merge PDFs", is no trigger.
            fewest = 1 if _LISTING.match(cue[0]) or len(items) == 1 else 2
            found += [item for item in items if "\0" not in item and len(_terms(item)) >= fewest]
    trimmed = (re.sub(r"^(?:and|when) ", "", phrase.strip(" ,.-")) for phrase in found)
    return list(dict.fromkeys(phrase for phrase in trimmed if _terms(phrase)))


def says_when(skill: Skill) -> bool:
    return bool(_CUE.search(_wanted(skill)) or phrases(skill))


def shared(skills: list[Skill]) -> list[tuple[Skill, Skill, str]]:
    """Each skill that has a trigger of an earlier one, with that one and the trigger."""
    first: dict[frozenset[str], Skill] = {}
    found: dict[tuple[str, str], tuple[Skill, Skill, str]] = {}
    for skill in skills:
        for phrase in phrases(skill):
            if (other := first.setdefault(_terms(phrase), skill)) is not skill:
                found.setdefault((skill.path, other.path), (skill, other, phrase))
    return list(found.values())


@dataclass(frozen=True)
class TriggerMatch:
    """`score` is up to 1, and above a half where the phrase holds a whole trigger or the name."""

    skill: Skill
    score: float
    trigger: str | None
    words: list[str]


def match(skills: list[Skill], phrase: str) -> list[TriggerMatch]:
    """Best first. A word that few skills have counts for more."""
    offered = [skill for skill in skills if not skill.fields.get("disable-model-invocation")]
    known = [_terms(f"{skill.name} {_wanted(skill)}") for skill in offered]
    having = Counter(term for terms in known for term in terms)
    asked = _terms(phrase)
    weight = {term: math.log(1 + len(offered) / (having[term] or 1)) for term in asked}
    found = []
    for skill, terms in zip(offered, known, strict=True):
        if not (common := asked & terms):
            continue
        share = sum(weight[term] for term in common) / sum(weight.values())
        whole = [p for p in [*phrases(skill), skill.name] if _terms(p) and _terms(p) <= asked]
        trigger = max(whole, key=lambda p: len(_terms(p)), default=None)
        if trigger or share >= _ENOUGH.get(len(common), 0):
            words = [w for w in dict.fromkeys(re.findall(r"\w+", phrase)) if _terms(w) & common]
            found.append(TriggerMatch(skill, round((share + bool(trigger)) / 2, 2), trigger, words))
    return sorted(found, key=lambda one: -one.score)
