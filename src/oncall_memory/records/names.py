"""When two spellings name one service, or one category of cause."""

import re
from collections.abc import Iterable, Mapping
from itertools import combinations

_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[^\W_][^\WA-Z_]*")


def service_key(name: str | None) -> str | None:
    """`order-service`, `Order Service` and `OrderService` share a key; a `-v2` suffix does not."""
    if name is None:
        return None
    # A separator between digits is kept: `db-1-2` is not `db-12`.
    spaced = re.sub(r"[\W_]+", " ", name.casefold()).strip()
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced) or None


class Services:
    """Service names, seen through the team's aliases."""

    def __init__(self, aliases: Mapping[str, str] | None = None) -> None:
        self._aliases = {service_key(a): service_key(b) for a, b in (aliases or {}).items()}

    def key(self, name: str | None) -> str | None:
        key, visited = service_key(name), []
        while key in self._aliases and key not in visited:
            visited.append(key)
            key = self._aliases[key]
        if key in visited:  # aliases that point at each other
            return min(visited[visited.index(key) :], key=str)
        return key

    def same(self, one: str | None, other: str | None) -> bool:
        """An unknown service is the same as no other."""
        key = self.key(one)
        return key is not None and key == self.key(other)

    def covers(self, typed: str, name: str | None) -> bool:
        """As a filter, `checkout` covers `checkout-api`; `check` does not."""
        parts = [part.casefold() for part in _NAME_PART.findall(name or "")]
        runs = (" ".join(parts[i:j]) for i, j in combinations(range(len(parts[:12]) + 1), 2))
        return self.same(typed, name) or any(self.same(typed, run) for run in runs)


def category_key(category: str | None) -> str | None:
    """`Config error` and `config_error` are one label."""
    if category is None:
        return None
    return re.sub(r"[\s_-]+", " ", category.casefold()).strip() or None


def label_for(category: str | None, labels: Iterable[str]) -> str | None:
    """The category as `labels` spells it."""
    key = category_key(category)
    return next((label for label in labels if key and category_key(label) == key), None)
