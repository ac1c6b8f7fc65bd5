import re

import pytest

from support.project import MEMORY
from tierkeep import ToolMemory
from tierkeep.api import pseudonyms

KEY = b"k" * 32
PERSONAL = {
    "phone": [
        *("+12025550143", "(202) 555-0143", "202.555.0143", "555-0143", "+44 (0)20 7946 0958"),
        *("０９０－１２３４－５６７８", "01 99 00 12 34", "202\u200b555\u200b0143", "202–555–0143"),
        "2025550143 12 Example Street",
    ],
    "email": [
        "ops@example.com",
        "on.call+1@mail.example.org",
        "büro@example.de",
        "a%40example.com",
    ],
    "address": [
        *("12 Example Street", "1600 N Sample Ave NW, Apt 4B, Springfield, IL 62704"),
        *("221b sample road, London NW1 6XE", "350 5th Ave.", "PO Box 1234", "1 Broadway"),
        *("Musterstraße 12, 10115 Berlin", "8 rue de la Gare", "Calle Mayor 5", "Via Roma 10"),
    ],
}


def last_line(project):
    return project.read(f"{MEMORY}/events.log").splitlines()[-1]


@pytest.mark.parametrize(
    ("kind", "text"), [(kind, text) for kind, texts in PERSONAL.items() for text in texts]
)
def test_a_phone_number_or_an_address_becomes_a_hash(kind, text):
    assert re.fullmatch(
        rf"to: {kind}:[0-9a-f]{{8}}; done", pseudonyms.mask(KEY, f"to: {text}; done")
    )


@pytest.mark.parametrize(
    "text", ["1.4.2 to staging", "due 2026-05-06 07:30", "3 of 120 tests", "sent via queue 4"]
)
def test_ordinary_text_stays(text):
    assert pseudonyms.mask(KEY, text) == text


@pytest.mark.parametrize(
    "spellings",
    [
        ("+1 202 555 0143", "(202) 555-0143"),
        ("Ops@Example.com", "ops@example.com"),
        ("12 Example St.", "12  example st"),
    ],
)
def test_spellings_of_one_thing_hash_alike(spellings):
    assert pseudonyms.mask(KEY, spellings[0]) == pseudonyms.mask_whole(KEY, spellings[1])


def test_servers_share_a_key_that_is_not_committed(project):
    def hashed(server):
        assert ToolMemory(server, root=project.root).log("sent", "to ops@example.com")
        return last_line(project).rpartition(" ")[2]

    first = hashed("pager")
    assert hashed("mailer") == first
    assert project.git("status", "--porcelain", "--ignored") == f" M {MEMORY}/events.log"
    assert (project / ".git/tierkeep/servers").stat().st_mode & 0o077 == 0
    (project / ".git/tierkeep/servers/hash.key").unlink()
    assert hashed("pager") != first


def test_only_the_arguments_asked_for_are_logged_and_private_ones_are_hashed_whole(project, memory):
    @memory.aware(log=["address", "to"], private=["pin"])
    def s(to, address, pin, text):
        raise ValueError(text)

    with pytest.raises(ValueError):
        s(["a\n2025550143"], "The Old Mill", 12, "Confidential")
    assert re.search(
        r"\(ValueError\) pin=private:\w{8} address=private:\w{8} to=", last_line(project)
    )


def test_a_long_line_is_cut_after_hashing_and_a_credential_is_redacted(project, memory):
    assert memory.log("sent", "x " * 36 + "2025550143 " * 100_000)
    assert len(last_line(project)) == 119 and last_line(project).endswith("…")
    assert "2025" not in last_line(project)[27:].partition("phone:")[0]
    assert memory.log("sent", "with ghp_" + "a1" * 18)
    assert last_line(project).endswith("pager with [a GitHub token, redacted]")
