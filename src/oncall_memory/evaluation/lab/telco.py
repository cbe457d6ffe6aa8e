"""Telco Customer Churn, published by IBM under Apache-2.0."""

import hashlib
from pathlib import Path

import httpx

from oncall_memory.errors import UnavailableError
from oncall_memory.evaluation.runs import write_bytes

TARGET = "Churn"
TRAP = "customerID"  # unique to each row, so a model can only learn it by heart
URL = (
    "https://raw.githubusercontent.com/IBM/telco-customer-churn-on-icp4d/"
    "d5371f5d83a446ad5673cbcca3b814b926491f8a/data/Telco-Customer-Churn.csv"
)
SHA256 = "16320c9c1ec72448db59aa0a26a0b95401046bef5d02fd3aeb906448e3055e91"


def fetch(home: Path, url: str = URL, sha256: str = SHA256) -> Path:
    """The home's copy of the file, downloaded if it is absent or damaged."""
    path = home / "data" / "Telco-Customer-Churn.csv"
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
        return path
    advice = "Get the file another way, and give it with --data."
    try:
        data = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
    except httpx.HTTPError as error:
        raise UnavailableError(f"{url} cannot be downloaded. {advice}") from error
    if hashlib.sha256(data).hexdigest() != sha256:
        raise UnavailableError(f"What {url} sent does not have the expected checksum. {advice}")
    write_bytes(path, data)
    return path
