"""Replaces phone numbers and addresses with keyed hashes, since the event log is committed."""

from __future__ import annotations

import hmac
import os
import re
import unicodedata

from tierkeep.workspace import files
from tierkeep.workspace.locks import Lock
from tierkeep.workspace.text import credentials

# This bounds the regexes' running time. A line of the log is far shorter.
_MAX_CHARACTERS = 2000
_KEY_BYTES = 32
_MIN_DIGITS = 7
# Only the last digits are hashed, so that the country code usually makes no difference.
_HASHED_DIGITS = 10

_WORD = r"[\w'’.-]{1,30}"
_NUMBER = r"\d{1,6}[a-z]?(?:[-/]\d{1,5}[a-z]?)?"
_KINDS = (
    "street|st|avenue|ave|av|road|rd|boulevard|blvd|lane|ln|drive|dr|court|ct|place|pl|square|sq|"
    "terrace|ter|way|parkway|pkwy|highway|hwy|circle|cir|crescent|close|trail|alley|plaza|row|"
    "gardens|grove|mews|broadway|loop|pike"
)
_LEADING_KINDS = (
    "rue|avenue|boulevard|chemin|allée|quai|calle|avenida|carrer|paseo|rua|viale|piazza|corso|"
    "(?-i:Via)|ulica"
)
_ENDINGS = "straße|strasse|str\\.|weg|platz|gasse|allee|damm|straat|laan|gracht|gatan|vägen|vej"
_UNIT = r"(?:,? (?:(?:apt|apartment|suite|ste|unit|flat|floor)\b\.? ?#?|#)[\w-]{1,6})?"
_POSTCODE = r"(?:\d{5}(?:-\d{4})?|[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d)"
_TOWN = rf"(?:,? \d{{4,5}} (?-i:[A-ZÀ-Þ]){_WORD}|(?:,? {_WORD}){{0,4}}?,? {_POSTCODE}\b)?"
_STREETS = (
    rf"{_NUMBER},? (?:{_WORD} ){{0,4}}(?:{_KINDS})\b(?: (?:[ns][ew]?|[ew])\b)?\.?",
    rf"{_NUMBER},? (?:{_LEADING_KINDS})(?: {_WORD}){{1,4}}",
    rf"(?:{_LEADING_KINDS})(?: {_WORD}){{1,4}}?,? {_NUMBER}\b",
    rf"(?:(?-i:[A-ZÀ-Þ]){_WORD} )?[\w-]{{0,30}}(?:{_ENDINGS}) {_NUMBER}\b",
    r"p\.? ?o\.? box \d{1,8}",
)
# A house number that follows a phone number is taken for its last digits.
_THEN_STREET = rf"(?:(?: (?-i:[A-Z]){_WORD}){{1,4}} (?:{_KINDS})\b{_UNIT}{_TOWN})?"
_REGEXES = {
    "email": r"(?:\"[^\"]{1,64}\"|[\w.!#$%&'*+^~-]{1,64})(?:@|%40)[\w-]{1,63}(?:\.[\w-]{1,63})+",
    "date": r"(?<![\d+-])(?:19|20)\d\d-[01]\d-[0-3]\d(?![\d-])",
    "address": rf"\b(?:{'|'.join(_STREETS)}){_UNIT}{_TOWN}",
    "phone": rf"\+?\(?\d(?:[ ()./‐-―−-]{{0,3}}\d){{{_MIN_DIGITS - 1},}}{_THEN_STREET}",
}
_PERSONAL = re.compile("|".join(f"(?P<{k}>{regex})" for k, regex in _REGEXES.items()), re.I)


def load_key(folder: str) -> bytes:
    """Load or create the secret key. Without one, every phone number could be tried by hashing."""
    path = os.path.join(folder, "hash.key")
    if len(key := files.read(path) or b"") == _KEY_BYTES:
        return key
    with Lock(f"{path}.lock", wait=5):
        if len(key := files.read(path) or b"") != _KEY_BYTES:
            files.write(path, key := os.urandom(_KEY_BYTES))
    return key


def _normalize(text: str) -> str:
    """Remove the wide digits and invisible characters that would slip past the regexes."""
    seen = "".join(char for char in text if unicodedata.category(char) not in ("Cf", "Cs"))
    return " ".join(unicodedata.normalize("NFKC", seen).split())


def tag(key: bytes, kind: str, text: str) -> str:
    if kind == "phone":
        text = "".join(str(int(char)) for char in text if char.isdecimal())[-_HASHED_DIGITS:]
    elif kind == "address":
        text = " ".join(re.findall(r"\w+", text))
    hashed = hmac.new(key, f"{kind}:{text.casefold()}".encode(errors="replace"), "sha256")
    return f"{kind}:{hashed.hexdigest()[:8]}"


def mask(key: bytes, text: str) -> str:
    def hashed(found: re.Match[str]) -> str:
        return found[0] if found.lastgroup == "date" else tag(key, str(found.lastgroup), found[0])

    kept = credentials.redact(_normalize(text[: 4 * _MAX_CHARACTERS]))[:_MAX_CHARACTERS]
    return _PERSONAL.sub(hashed, kept)


def mask_whole(key: bytes, text: str) -> str:
    """Replace all of a text with one hash, the same as `mask` gives if it matches all of it."""
    found = _PERSONAL.fullmatch(_normalize(text)) if len(text) <= _MAX_CHARACTERS else None
    if found and found.lastgroup != "date":
        return tag(key, str(found.lastgroup), found[0])
    return tag(key, "private", text)
