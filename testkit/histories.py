"""A small invented history whose causes recur, for replays."""

import json

FAILURES = {
    "expired_certificate": ("TLS handshake fails with x509 errors", "The certificate ran out"),
    "full_disk": ("Writes fail with ENOSPC", "Old archives filled the volume"),
    "memory_leak": ("Pods are OOMKilled every hour", "A cache grew without bound"),
}


def history(count=12):
    """A month apart, so each is a recurrence and none a twin."""
    records = []
    for number in range(count):
        category, (title, cause) = list(FAILURES.items())[number % 3]
        day = f"{2020 + number // 12}-{number % 12 + 1:02}-01"
        record = {"id": f"INC-{number}", "title": title, "service": "edge", "category": category}
        record |= {"occurred_at": f"{day}T01:00:00Z", "resolved_at": f"{day}T02:00:00Z"}
        record |= {"root_cause": cause, "fix": f"Mend the {category}", "outcome": "WORKED"}
        records.append(record | ({"duplicate_of": f"INC-{number % 3}"} if number > 2 else {}))
    return records


def write(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


POOL = {
    "title": "Checkout returns 503, connection pool exhausted",
    "service": "checkout-api",
    "description": "HikariPool-1 times out waiting for a database connection.",
}
