"""Questions about a code base's memory. A model wrote both the notes and the questions."""

import pytest

pytestmark = pytest.mark.slow

NOTES = {
    "parseAuthHeader returns None for an empty bearer value": [
        "parse auth header",
        "parseAuthHeader",
    ],
    "The auth service reads its header size limit from the environment": ["limit on header size"],
    "retry_with_backoff gives up after five attempts": ["retryWithBackoff", "how many retries"],
    "src/billing/invoice.py rounds half up, because the ledger does": [
        "src/billing/invoice.py",
        "why do invoices round up?",
    ],
    "src/invoice/billing.py is generated; edit the template": ["src/invoice/billing.py"],
    "ECONNREFUSED on port 5432 means that the database container is still starting": [
        "Error: connect ECONNREFUSED 10.0.0.7:5432"
    ],
    "The database pool has 20 connections on port 6432": ["size of the connection pool"],
    "TypeError: Cannot read properties of undefined (reading 'map') came from an empty cart": [
        "Uncaught TypeError: Cannot read properties of undefined (reading 'map') at Cart.tsx:41"
    ],
    "ModuleNotFoundError for yaml: install PyYAML in the lint job": [
        "ModuleNotFoundError: No module named 'yaml'"
    ],
    "test_checkout_total is flaky when the clock passes midnight": [
        "FAILED tests/test_cart.py::test_checkout_total",
        "which test is flaky",
    ],
    "We chose Postgres over MySQL for its partial indexes": ["why did we choose postgres"],
    "Pin urllib3 to 1.26.18 until botocore allows 2": ["urllib3==1.26.18", "what is pinned"],
    "urllib3 2.0.7 broke the proxy tests": ["urllib3 2.0.7", "what breaks the proxy"],
    "Set MAX_UPLOAD_BYTES in the Helm chart, not in nginx": ["max upload bytes"],
    "Run migrations with --fake-initial on a restored dump": ["--fake-initial"],
    "HTTPSConnectionPool timeouts in CI come from the package mirror": ["https timeout in CI"],
    "PAY-1482 tracks double charges after a webhook is replayed": ["PAY-1482", "charged double"],
    "Commit 9f3c2ab made the build reproducible": ["9f3c2ab"],
    "error[E0502] in cache.rs: clone the key before the insert": ["E0502: cannot borrow `self`"],
    "The cache key includes the locale": ["what is in the cache key"],
}


def test_each_question_finds_its_note_in_the_first_three_and_nearly_always_first(tools):
    tools.remember(*NOTES)
    expected = {question: note for note, questions in NOTES.items() for question in questions}
    found = {question: tools.texts(question, limit=3) for question in expected}
    assert [question for question, note in expected.items() if note not in found[question]] == []
    not_first = [question for question, note in expected.items() if note != found[question][0]]
    assert not_first in ([], ["size of the connection pool"])
