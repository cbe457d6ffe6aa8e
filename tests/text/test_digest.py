import random

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from oncall_memory.text.digest import digest_logs
from oncall_memory.text.signature import extract_signature
from oncall_memory.text.tokens import estimate_tokens

FATAL = "FATAL: replication slot cart_sync is corrupt"
lines = st.lists(st.text(st.characters(codec="utf-8"), max_size=300), max_size=80)


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(lines, st.integers(100, 2000))
def test_any_log_fits_its_budget(log, budget):
    assert estimate_tokens(digest_logs("\n".join(log), budget).text) <= budget


@seed(1)
@settings(max_examples=25, deadline=None, database=None)
@given(st.integers(0, 2000), st.integers())
def test_a_fatal_line_survives_wherever_it_is(position, draw):
    noise = random.Random(draw)
    levels = ("INFO served", "WARN slow query on", "ERROR could not reach")
    log = [f"{noise.choice(levels)} {noise.randbytes(6).hex()} in {n} ms" for n in range(2000)]
    log.insert(position, FATAL)
    digest = digest_logs("\n".join(log), 300)
    assert FATAL in digest.text
    assert digest.note


def test_a_short_log_is_left_as_it_is():
    digest = digest_logs("one\ntwo", 300)
    assert (digest.text, bool(digest.note)) == ("one\ntwo", False)


def test_a_signature_holds_error_types_codes_and_components():
    found = extract_signature("payments-api got HTTP 503: java.net.SocketTimeoutException")
    assert "SocketTimeoutException" in found.error_types
    assert "HTTP 503" in found.codes
    assert "payments-api" in found.components
