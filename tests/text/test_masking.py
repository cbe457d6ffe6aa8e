import string

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from oncall_memory.masking import mask

TEMPLATES = [
    "postgres://app:{}@db:5432/shop",
    "Authorization: Bearer {}",
    "password={}",
    '{{"api_key": "{}"}}',
    "export DB_PASSWORD='{}'",
    "https://api.example/v1?access_token={}&page=2",
    "curl -u admin:{} https://api.example",
    "ghp_{}" + "a" * 16,
    "https://hooks.slack.com/services/T0000000/B0000000/{}",
    "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    "{}@example.com",
]
secrets = st.text(string.ascii_letters + string.digits, min_size=20, max_size=30).map(
    "aZ9{}".format
)
prose = st.text(st.characters(codec="utf-8"), max_size=60)


@seed(1)
@settings(max_examples=400, deadline=None, database=None)
@given(st.sampled_from(TEMPLATES), secrets, prose, prose)
def test_a_secret_is_masked_wherever_it_stands(template, secret, before, after):
    masked = mask(f"{before}\n{template.format(secret)}\n{after}")
    assert secret not in masked
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "commit 3f2a9c1d4e5b6a7f8091a2b3c4d5e6f708192a3b broke it",
        "request 123e4567-e89b-12d3-a456-426614174000 failed",
        "password authentication failed for user app",
        "token expired; max_tokens=4096",
        "at org.apache.hadoop.security.token.SecretManager.retrievePassword(Secret.java:12)",
        "image shop/api@sha256:" + "ab" * 32,
    ],
)
def test_what_an_engineer_needs_is_left_alone(text):
    assert mask(text) == text
