"""Reads host names, and tells this machine's from others."""

import ipaddress
from urllib.parse import urlsplit


def host_name(text: str) -> str:
    """Extract the host from `name`, `name:port` or a URL, or return "" if there is none."""
    try:
        return urlsplit(text if "://" in text else f"//{text}").hostname or ""
    except ValueError:
        return ""


def ip_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Parse an IP address, or return None if the name is not one."""
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    address = ip_address(name)
    return address.is_loopback if address else name.lower() == "localhost"
