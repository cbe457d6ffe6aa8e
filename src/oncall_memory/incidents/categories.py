"""A cause category is the same label however it is spelled."""

import re
from collections.abc import Iterable


def category_key(category: str | None) -> str | None:
    """`Config error` and `config_error` are one label."""
    if category is None:
        return None
    return re.sub(r"[\s_-]+", " ", category.casefold()).strip() or None


def label_for(category: str | None, labels: Iterable[str]) -> str | None:
    """The category as `labels` spells it."""
    key = category_key(category)
    return next((label for label in labels if key and category_key(label) == key), None)
