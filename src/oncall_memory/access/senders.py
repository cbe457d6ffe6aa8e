"""Checks that a webhook call comes from someone who knows the secret."""

import base64
import binascii
import hmac
import time
from collections.abc import Mapping

from pydantic import SecretStr

from oncall_memory.settings import Settings

Headers = Mapping[str, str]  # with names in lower case

_FRESH = 300  # seconds
_SIGNATURE_HEADERS = {
    "pagerduty": "x-pagerduty-signature",
    "grafana": "x-grafana-alerting-signature",
    "github": "x-hub-signature-256",
    "flux": "x-signature",
    "gitlab": "webhook-signature",
}


def is_authentic(settings: Settings, source: str, headers: Headers, body: bytes) -> bool:
    """Whether a webhook call has a valid signature, or else the webhook secret or team token."""
    shared = _bytes(settings.webhook_secret)
    key = (_bytes(settings.pagerduty_secret) if source == "pagerduty" else b"") or shared
    if key and (sent := headers.get(_SIGNATURE_HEADERS.get(source, ""))) is not None:
        if source == "gitlab":
            return _is_from_gitlab(key, sent, headers, body)
        if source == "grafana" and (stamp := headers.get("x-grafana-alerting-timestamp")):
            return _is_fresh(stamp) and _is_signed(key, f"{stamp}:".encode() + body, sent)
        return _is_signed(key, body, sent)
    return _is_one_of(_password(headers), shared, _bytes(settings.token))


def has_webhook_secret(settings: Settings, headers: Headers) -> bool:
    """Whether a request's token or password equals ONCALL_WEBHOOK_SECRET."""
    return _is_one_of(_password(headers), _bytes(settings.webhook_secret))


def _is_from_gitlab(key: bytes, sent: str, headers: Headers, body: bytes) -> bool:
    """Verify a GitLab webhook: by signature if `key` is a signing token, else by plain token."""
    if not key.startswith(b"whsec_"):
        return _is_one_of(_password(headers), key)
    stamp = headers.get("webhook-timestamp", "")
    signed = f"{headers.get('webhook-id')}.{stamp}.".encode() + body
    expected = hmac.digest(_from_base64(key.removeprefix(b"whsec_")) or key, signed, "sha256")
    signatures = (one.removeprefix("v1,").encode() for one in sent.split())
    return _is_fresh(stamp) and _is_one_of(base64.b64encode(expected), *signatures)


def _is_signed(key: bytes, body: bytes, header: str) -> bool:
    """Whether a signature header holds the body's HMAC-SHA256. It may list several."""
    signatures = (one.rpartition("=")[2].strip().lower().encode() for one in header.split(","))
    return _is_one_of(hmac.new(key, body, "sha256").hexdigest().encode(), *signatures)


def _is_fresh(stamp: str) -> bool:
    return stamp.isdecimal() and len(stamp) < 12 and abs(time.time() - int(stamp)) < _FRESH


def _is_one_of(sent: bytes, *known: bytes) -> bool:
    return any(hmac.compare_digest(sent, one) for one in known if one)


def _password(headers: Headers) -> bytes:
    """Return the bearer token, GitLab's token, or the password of basic authentication."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        return _from_base64(value.encode()).partition(b":")[2]
    value = value if scheme.lower() == "bearer" else headers.get("x-gitlab-token", "")
    return value.strip().encode("latin-1")


def _from_base64(text: bytes) -> bytes:
    try:
        return base64.b64decode(text)
    except binascii.Error:
        return b""


def _bytes(secret: SecretStr | None) -> bytes:
    return secret.get_secret_value().strip().encode() if secret else b""
