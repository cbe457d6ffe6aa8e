"""Renders a report as one HTML file that loads nothing."""

from collections.abc import Callable
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from oncall_memory.text.wording import clip, counted

# The Content-Security-Policy of a report that is served.
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"

Filters = tuple[Callable[..., object], ...]


def render(package: str, template: str, filters: Filters, **context: object) -> str:
    """Fill a template from the `templates` folder of a package. Every value is escaped.

    The template extends `frame.html`, may import the macros of `parts.html`, and calls the
    `filters` by their names.
    """
    page = _environment(package, filters).get_template(template).render(context)
    # A model's reply may hold half a surrogate pair, which UTF-8 cannot carry.
    return page.encode("utf-8", "replace").decode()


@cache
def _environment(package: str, filters: Filters) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({one.__name__: one for one in (clip, counted, *filters)})
    environment.filters["number"] = "{:,}".format
    environment.filters["words"] = lambda name: str(name).replace("_", " ")
    return environment
