"""Whether a webhook call comes from someone who knows the secret."""

import base64
import binascii
import hmac
import time
from collections.abc import Mapping

from oncall_memory.settings import Settings

GRAFANA_SIGNATURE = "x-grafana-alerting-signature"
GRAFANA_TIMESTAMP = "x-grafana-alerting-timestamp"
PAGERDUTY_SIGNATURE = "x-pagerduty-signature"
_FRESH = 300  # seconds


def is_authentic(settings: Settings, source: str, headers: Mapping[str, str], body: bytes) -> bool:
    """Header names are in lower case. With no secret or token set, only loopback can call."""
    shared, token, pagerduty = (
        secret.get_secret_value().strip().encode() if secret else b""
        for secret in (settings.webhook_secret, settings.token, settings.pagerduty_secret)
    )
    if source == "pagerduty" and (key := pagerduty or shared) and PAGERDUTY_SIGNATURE in headers:
        signatures = headers[PAGERDUTY_SIGNATURE].split(",")
        return any(_signed(key, body, sent.strip().removeprefix("v1=")) for sent in signatures)
    if source == "grafana" and shared and GRAFANA_SIGNATURE in headers:
        if stamp := headers.get(GRAFANA_TIMESTAMP):
            if not (
                stamp.isdecimal() and len(stamp) < 12 and abs(time.time() - int(stamp)) < _FRESH
            ):
                return False
            body = f"{stamp}:".encode() + body
        return _signed(shared, body, headers[GRAFANA_SIGNATURE])
    if not (shared or token or (pagerduty and source == "pagerduty")):
        return True
    sent = _password(headers.get("authorization", ""))
    return any(hmac.compare_digest(sent, known) for known in (shared, token) if known)


def _signed(key: bytes, body: bytes, signature: str) -> bool:
    expected = hmac.new(key, body, "sha256").hexdigest()
    return hmac.compare_digest(expected.encode(), signature.strip().lower().encode())


def _password(authorization: str) -> bytes:
    """A bearer token, or the password of basic authentication under any user name."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() != "basic":
        return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    try:
        return base64.b64decode(value).partition(b":")[2]
    except (binascii.Error, ValueError):
        return b""
