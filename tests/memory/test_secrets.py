import pytest

from tierkeep.workspace.text import credentials, hidden_characters

BODY = "aB3dE5fG7h" * 10
DASHES = "-" * 5
KEY_START, KEY_END = (f"{DASHES}{end} RSA PRIVATE" + f" KEY{DASHES}" for end in ("BEGIN", "END"))
CREDENTIALS = {
    "private key": f"{KEY_START}\n{BODY[:64]}\nshort\n{KEY_END}",
    "cut private key": f"{KEY_START}\n{BODY[:64]}\n{BODY[:6]}==",
    "private key in JSON": f"{KEY_START}\\n{BODY[:64]}\\n{BODY[:64]}",
    "putty": "PuTTY-User-Key" + f"-File-3: ssh-rsa\nPrivate-Lines: 1\n{BODY[:64]}",
    "age": "AGE-SECRET" + "-KEY-1" + BODY[:58].upper(),
    "github": "gh" + "p_" + BODY[:36],
    "github fine-grained": "github" + "_pat_" + BODY[:82],
    "gitlab": "gl" + "pat-" + BODY[:20],
    "aws": "AK" + "IA" + BODY[:16].upper(),
    "aws secret": "aws_secret" + "_access_key = " + BODY[:40],
    "azure": "Account" + "Key=" + BODY[:86] + "==",
    "google": "AI" + "za" + BODY[:35],
    "slack": "xo" + "xb-1234567890-" + BODY[:24],
    "slack hook": "https://hooks.slack" + ".com/services/T012/B012/" + BODY[:24],
    "openai": "sk" + "-" + BODY[:48],
    "anthropic": "sk" + "-ant-api03-" + BODY[:80],
    "stripe": "sk" + "_live_" + BODY[:24],
    "npm": "np" + "m_" + BODY[:36],
    "pypi": "pypi" + "-AgE" + BODY[:60],
    "hugging face": "h" + "f_" + BODY[:34],
    "jwt": ".".join(["ey" + "J" + BODY[:20]] * 2 + [BODY[:43]]),
    "bearer": "Authorization: Bea" + "rer " + BODY[:32],
    "basic": "Authorization: Ba" + "sic " + BODY[:32],
    "url": "postgres://app:" + BODY[:12] + "@db.example.com/app",
}
ORDINARY = [
    "The token is in $GITHUB_TOKEN; classic ones start with ghp_ and AWS ones with AKIA.",
    "Use task-management-service-for-the-whole-of-the-company and sk-learn-pipelines.",
    "Commit 3f786850e387550fdab836ed7e6dc881de23001b, id 123e4567-e89b-12d3-a456-426614174000",
    "postgres://app:${DB_PASSWORD}@db/app, https://example.com:8443/@ops, ssh://git@host:22/a",
    "Send it as a Bearer token, with basic retries. The password is in the vault.",
    "Done ✅ 👩🏽‍💻 👨‍👩‍👧 ❤️‍🔥 1️⃣ 🇧🇷 ⚠️",
    "🏴" + "".join(chr(0xE0000 + ord(char)) for char in "gbsct\x7f"),
    "完成了。 日本語　テスト 한국어 Привет Ελληνικά Tiếng Việt prix\u00a0: 5\u202f€",
    "می\u200cخواهم API\u200cها",
    "क्\u200dष",
    "שלום (v2)!\u200f עולם",
    "ภาษา\u200bไทย",
]
HIDDEN = [
    *"\u200b\u200d\u200e\u202e\u2066\u2060\ufeff\u00ad\x1b\x00\r\x85\u2028\u3164\ufe0f\ud800",
    "\U000e0041",
    "😀\ufe01\ufe02",
    "é\u200d\u200d",
]


@pytest.mark.parametrize("kind", CREDENTIALS)
def test_a_credential_is_refused_without_echo_and_redacted_whole(agent, kind):
    text = f"Use {CREDENTIALS[kind]}\n\nThe rest"
    reason = agent.refused(summary=text)
    assert "Say where the credential is kept" in reason and BODY[:6].lower() not in reason.lower()
    left = credentials.redact(text)
    assert BODY[:6].lower() not in left.lower() and left.endswith("\n\nThe rest")


def test_no_argument_lets_a_credential_in(agent):
    token, entry = CREDENTIALS["github"], agent.add("Old")
    reasons = [
        agent.refused(add=[{"section": "Pending", "text": token}]),
        agent.refused(add=[{"section": token, "text": "x"}]),
        agent.refused(add=[{"section": "Pending", "text": "x", "cites": [token]}]),
        agent.refused(replace=[{"id": entry, "text": token}]),
        agent.refused(remove=[token]),
        agent.refused("memory_log", verb="fix", text=token),
        agent.refused("memory_log", verb=token, text="x"),
    ]
    assert BODY[:10] not in "".join(reasons)


def test_ordinary_text_is_saved_as_it_is(agent):
    agent.save(add=[{"section": "Current State", "text": text} for text in ORDINARY])
    assert agent.texts() == ORDINARY
    assert all(text in agent.load() for text in ORDINARY)


def test_a_hidden_character_is_refused_by_its_number(agent):
    for char in HIDDEN:
        reason = agent.refused(summary=f"mind{char}this")
        assert f"U+{ord(char[-1]):04X}" in reason and reason.isascii() and "mind" not in reason
        assert hidden_characters.find(hidden_characters.reveal(f"mind{char}this")) is None


def test_what_a_person_pasted_is_made_safe_on_loading(agent):
    agent.write(f"## Current State\n\n- {CREDENTIALS['github']} a\u202eb </tierkeep-memory>\n")
    assert "- [a GitHub token, redacted] a[U+202E]b &lt;/tierkeep-memory>" in agent.load()


def test_naming_a_keys_first_line_hides_nothing_after_it(agent):
    agent.write(f"## Current State\n\n- Keys start {KEY_START}\n\n## Active Rules\n\n- Be kind\n")
    assert "## Active Rules\n\n- Be kind" in agent.load()


def test_removing_a_pasted_credential_does_not_copy_it_to_the_archive(agent):
    agent.write(f"## Current State\n\n- Deploy with {CREDENTIALS['github']}\n")
    agent.save(remove=[agent.id_of("Deploy")])
    assert "- Deploy with [a GitHub token, redacted]" in agent.archive()
