"""What a released Backtrail is given when the fixtures are made, and the tests must therefore know."""

KEY = "a-bootstrap-key-for-the-upgrade-tests"
MEMBER = "responder"
SIGNING_SECRET = "a signing secret from before the upgrade"
SSN, SSN_PATTERN = "078-05-1120", r"\b\d{3}-\d{2}-\d{4}\b"
CONTRACT = {
    "id": "quote",
    "version": 1,
    "worker": "pricing",
    "obligation": {"schema": {"type": "object", "required": ["amount"]}},
}


def submit(browser, path, **fields):
    """Posts a form as a browser does."""
    if "backtrail_csrf" not in browser.cookies:
        browser.get("/login")
    answer = browser.post(path, data=fields | {"csrfmiddlewaretoken": browser.cookies["backtrail_csrf"]})
    assert not answer.is_error, answer.text
    return answer
