"""Numbers among a call's arguments, which a model may spell as people do."""

from __future__ import annotations

from tierkeep.rules.undecided import Undecided

_MAX_NUMBER_LENGTH = 40
_CURRENCY_SIGNS = "$€£¥₹₩₽₪₫₺฿"
_CURRENCY_NAMES = (
    "usd eur gbp jpy cny inr cad aud nzd chf sek nok dkk pln czk brl mxn krw sgd hkd zar "
    "dollars dollar euros euro pounds us ca au"
)


def _strip_currency(text: str) -> str:
    text = "".join([char for char in text.lower() if not char.isspace() and char not in "'’_"])
    text = "".join([char for char in text if char not in _CURRENCY_SIGNS])
    for name in _CURRENCY_NAMES.split():
        if text.startswith(name) or text.endswith(name):
            return text.removeprefix(name).removesuffix(name)
    return text


def _parse_number(text: str, point: str, comma: str) -> float | None:
    whole, _, fraction = text.partition(point)
    first, *groups = whole.split(comma)
    # Groups of two before the last are India's.
    grouped = first.strip("0") and len(groups[-1]) == 3 if groups else True
    digits = whole.replace(comma, "")
    if grouped and all(len(g) in (2, 3) for g in groups) and (digits + fraction).isdecimal():
        return float(f"0{digits}.{fraction}")
    return None


def possible_values(value: object, name: str) -> list[float]:
    """What a value may stand for, least first. `1.200` is 1.2 here and 1200 there."""
    if isinstance(value, (int, float)) and not isinstance(value, bool) and abs(value) < 1e300:
        return [value]
    if isinstance(value, str) and len(value) <= _MAX_NUMBER_LENGTH:
        text = _strip_currency(value)
        sign, text = (-1, text[1:]) if text.startswith("-") else (1, text.removeprefix("+"))
        english, other = _parse_number(text, ".", ","), _parse_number(text, ",", ".")
        if english is not None and "," in text:  # no price has three places after its comma
            other = None
        if found := sorted({sign * number for number in (english, other) if number is not None}):
            return found
    raise Undecided(f"`{name}` is not a plain number")


def _compare_number(value: float, operator: str, limit: float) -> bool:
    if value == limit:
        return operator in ("==", ">=", "<=")
    return operator in ((">", ">=") if value > limit else ("<", "<="))


def _compare_readings(values: list[float], operator: str, limit: float, name: str) -> bool:
    answers = {_compare_number(value, operator, limit) for value in values}
    if len(answers) > 1:
        raise Undecided(f"`{name}` can be read as two numbers")
    return answers.pop()
