"""Whether a webhook call comes from someone who knows the secret."""

import base64
import binascii
import hmac
import time
from collections.abc import Callable, Mapping

from pydantic import SecretStr

from oncall_memory.settings import Settings

Headers = Mapping[str, str]  # with names in lower case

_FRESH = 300  # seconds


def is_authentic(settings: Settings, source: str, headers: Headers, body: bytes) -> bool:
    """Check the sender's signature if it sent one, and else the secret or the team token."""
    shared = _bytes(settings.webhook_secret)
    key = (_bytes(settings.pagerduty_secret) if source == "pagerduty" else b"") or shared
    if key and source in _SIGNATURES:
        header, holds = _SIGNATURES[source]
        if header in headers:
            return holds(key, headers[header], headers, body)
    return _is_one_of(_password(headers), shared, _bytes(settings.token))


def has_webhook_secret(settings: Settings, headers: Headers) -> bool:
    return _is_one_of(_password(headers), _bytes(settings.webhook_secret))


def _pagerduty(key: bytes, sent: str, headers: Headers, body: bytes) -> bool:
    return any(_signed(key, body, one.strip().removeprefix("v1=")) for one in sent.split(","))


def _grafana(key: bytes, sent: str, headers: Headers, body: bytes) -> bool:
    if stamp := headers.get("x-grafana-alerting-timestamp"):
        return _is_fresh(stamp) and _signed(key, f"{stamp}:".encode() + body, sent)
    return _signed(key, body, sent)


def _prefixed(key: bytes, sent: str, headers: Headers, body: bytes) -> bool:
    return _signed(key, body, sent.strip().removeprefix("sha256="))


def _gitlab(key: bytes, sent: str, headers: Headers, body: bytes) -> bool:
    """Its signing token is `whsec_` and a key in base64. With any other, the plain token counts."""
    if not key.startswith(b"whsec_"):
        return _is_one_of(_password(headers), key)
    stamp = headers.get("webhook-timestamp", "")
    signed = f"{headers.get('webhook-id')}.{stamp}.".encode() + body
    expected = hmac.digest(_from_base64(key.removeprefix(b"whsec_")) or key, signed, "sha256")
    signatures = (one.removeprefix("v1,").encode() for one in sent.split())
    return _is_fresh(stamp) and _is_one_of(base64.b64encode(expected), *signatures)


_SIGNATURES: dict[str, tuple[str, Callable[[bytes, str, Headers, bytes], bool]]] = {
    "pagerduty": ("x-pagerduty-signature", _pagerduty),
    "grafana": ("x-grafana-alerting-signature", _grafana),
    "github": ("x-hub-signature-256", _prefixed),
    "flux": ("x-signature", _prefixed),
    "gitlab": ("webhook-signature", _gitlab),
}


def _signed(key: bytes, body: bytes, signature: str) -> bool:
    expected = hmac.new(key, body, "sha256").hexdigest()
    return _is_one_of(signature.strip().lower().encode(), expected.encode())


def _is_fresh(stamp: str) -> bool:
    return stamp.isdecimal() and len(stamp) < 12 and abs(time.time() - int(stamp)) < _FRESH


def _is_one_of(sent: bytes, *known: bytes) -> bool:
    return any(hmac.compare_digest(sent, one) for one in known if one)


def _password(headers: Headers) -> bytes:
    """A bearer token, GitLab's token, or the password of basic authentication under any name."""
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
