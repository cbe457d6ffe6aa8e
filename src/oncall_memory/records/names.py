"""Says when two spellings name one service, or one category of cause."""

import re
from collections.abc import Iterable, Mapping
from itertools import combinations

_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[^\W_][^\WA-Z_]*")


def service_key(name: str | None) -> str | None:
    """Reduce a service's name to a key that `order-service` and `OrderService` share."""
    if name is None:
        return None
    # A separator between digits is kept: `db-1-2` is not `db-12`.
    spaced = re.sub(r"[\W_]+", " ", name.casefold()).strip()
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced) or None


class Services:
    """Compares service names, ignoring spelling differences and applying configured aliases."""

    def __init__(self, aliases: Mapping[str, str] | None = None) -> None:
        self._aliases = {service_key(a): service_key(b) for a, b in (aliases or {}).items()}

    def key(self, name: str | None) -> str | None:
        """Return the key that all spellings and aliases of a service share."""
        key, visited = service_key(name), []
        while key in self._aliases and key not in visited:
            visited.append(key)
            key = self._aliases[key]
        if key in visited:  # aliases that point at each other
            return min(visited[visited.index(key) :], key=str)
        return key

    def same(self, one: str | None, other: str | None) -> bool:
        """Whether two names refer to the same service. False if either is missing."""
        key = self.key(one)
        return key is not None and key == self.key(other)

    def covers(self, typed: str, name: str | None) -> bool:
        """Whether a `typed` filter matches a service, as `checkout` matches `checkout-api`."""
        parts = [part.casefold() for part in _NAME_PART.findall(name or "")]
        runs = (" ".join(parts[i:j]) for i, j in combinations(range(len(parts[:12]) + 1), 2))
        return self.same(typed, name) or any(self.same(typed, run) for run in runs)


def category_key(category: str | None) -> str | None:
    """Reduce a category to a key that `Config error` and `config_error` share."""
    if category is None:
        return None
    return re.sub(r"[\s_-]+", " ", category.casefold()).strip() or None


def label_for(category: str | None, labels: Iterable[str]) -> str | None:
    """Return the label that equals `category` apart from case and separators, or None."""
    key = category_key(category)
    return next((label for label in labels if key and category_key(label) == key), None)
