"""Credentials of known shapes."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import re
    from collections.abc import Callable, Iterator

_START = r"(?<![A-Za-z0-9])"
_PLACEHOLDER = r"(?![$<{*%\[]|(?i:pass(?:word)?|pwd?|secret|token|x+|postgres|guest|\.+)@)"
_KEY_LINE = r"(?:[\s>]|\\n)+(?:[A-Za-z0-9+/=]{20,}|[A-Za-z0-9+/]+=+|(?:Proc-Type|DEK-Info): .*)"
_FIELD = r"\s+(?:[\w-]+: .*|[A-Za-z0-9+/]+(?=\s+(?:Private-Lines|Private-MAC):))"

# What it is called, text that must be present, and its shape. Most text has none of the needles,
# and then no pattern is compiled.
_SHAPES: tuple[tuple[str, tuple[str, ...], str], ...] = (
    (
        "a private key",
        ("PRIVATE KEY",),
        # One without an end takes only what looks like a key, not the rest of the file.
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        rf"(?:[^-]*(?:-(?!----)[^-]*)*-----END [A-Z0-9 ]{{0,50}}-----|(?:{_KEY_LINE})*)",
    ),
    (
        "a private key",
        ("PuTTY-User-Key-File-",),
        rf"PuTTY-User-Key-File-\d: .*(?:{_KEY_LINE}|{_FIELD})*",
    ),
    ("a private key", ("AGE-SECRET-KEY-",), r"AGE-SECRET-KEY-1[0-9A-Z]{50,}"),
    ("a GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{30,}"),
    ("a GitHub token", ("github_pat_",), r"github_pat_\w{40,}"),
    ("a GitLab token", ("glpat-", "glrt-", "gldt-"), r"gl(?:pat|rt|dt)-[\w-]{20,}"),
    ("an AWS access key", ("AKIA", "ASIA"), _START + r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    (
        "an AWS secret key",
        ("secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey"),
        r"(?i:secret_?access_?key)\W{1,5}[A-Za-z0-9/+]{40}",
    ),
    ("an Azure key", ("AccountKey=", "AccessKey="), r"(?:Account|Access)Key=[A-Za-z0-9/+]{40,}=*"),
    ("a Google key", ("AIza",), _START + r"AIza[\w-]{35}"),
    ("a Google token", ("GOCSPX-", "ya29."), r"GOCSPX-[\w-]{24,}|ya29\.[\w-]{40,}"),
    ("a Slack token", ("xox", "xapp-"), _START + r"(?:xox[abeprs]|xapp)-\d[\w-]{10,}"),
    (
        "a webhook address",
        ("hooks.slack.com/", "/api/webhooks/"),
        r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}|discord(?:app)?\.com/api/webhooks/\d+/\S{40,}",
    ),
    (
        "an API key",
        ("sk-",),
        r"(?<![\w-])sk-(?:(?:ant|proj|svcacct|admin|or)-(?=[\w-]{0,200}[0-9A-Z])[\w-]{32,}"
        r"|[A-Za-z0-9]{32,})",
    ),
    ("a Stripe key", ("k_live_", "k_test_"), _START + r"[sr]k_(?:live|test)_[A-Za-z0-9]{20,}"),
    ("a webhook secret", ("whsec_",), r"whsec_[A-Za-z0-9+/]{24,}"),
    ("an npm token", ("npm_",), _START + r"npm_[A-Za-z0-9]{36}"),
    ("a PyPI token", ("pypi-AgE",), r"pypi-AgE[\w-]{40,}"),
    ("a Hugging Face token", ("hf_",), _START + r"hf_[A-Za-z0-9]{34,}"),
    ("a SendGrid key", ("SG.",), _START + r"SG\.[\w-]{22}\.[\w-]{43}"),
    ("a Docker token", ("dckr_pat_",), r"dckr_pat_[\w-]{24,}"),
    ("a DigitalOcean token", ("_v1_",), r"do[opr]_v1_[a-f0-9]{64}"),
    ("a Shopify token", ("shpat_", "shpss_"), r"shp(?:at|ss)_[a-fA-F0-9]{32}"),
    ("a Vault token", ("hvs.",), _START + r"hvs\.[\w-]{24,}"),
    ("a Telegram token", (":AA",), r"(?<!\d)\d{8,10}:AA[\w-]{33}"),
    ("a JSON web token", ("eyJ",), r"(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}"),
    (
        "an authorization header",
        ("earer ", "uthorization:", "UTHORIZATION:"),
        r"(?:[Bb]earer|(?i:authorization):\s{0,3}Basic) (?=[\w.~+/-]{0,200}\d)[\w.~+/-]{24,}=*",
    ),
    (
        "a password in a URL",
        ("://",),
        rf"://[^\s:/@]{{0,100}}:{_PLACEHOLDER}[^\s/@]{{6,200}}@(?!localhost\b|127\.0\.0\.1)",
    ),
)
# Needles that ordinary prose holds too, and what the word after one must be like.
_FOLLOWED_BY: dict[str, Callable[[str], bool]] = {
    "://": lambda word: "@" in word.partition("/")[0],
    "sk-": lambda word: len(word) >= 32,
    "earer ": lambda word: len(word) >= 24,
}
_LONGEST_LOGIN = 310


def _has_needle(text: str, needle: str) -> bool:
    at, likely = text.find(needle), _FOLLOWED_BY.get(needle)
    while at >= 0:
        at += len(needle)
        if likely is None or likely(text[at : at + _LONGEST_LOGIN].partition(" ")[0]):
            return True
        at = text.find(needle, at)
    return False


def _patterns(text: str) -> Iterator[tuple[str, re.Pattern[str]]]:
    for name, needles, shape in _SHAPES:
        if any(_has_needle(text, needle) for needle in needles):
            import re

            yield name, re.compile(shape, re.ASCII)


def find(text: str) -> tuple[str, int] | None:
    """What kind of credential a text holds, and where it starts."""
    for name, pattern in _patterns(text):
        if found := pattern.search(text):
            return name, found.start()
    return None


def redact(text: str) -> str:
    for name, pattern in _patterns(text):
        text = pattern.sub(f"[{name}, redacted]", text)
    return text
