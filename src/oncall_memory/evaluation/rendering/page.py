"""Render a report as one HTML file that loads nothing and runs no script."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from oncall_memory.evaluation.rendering import wording

_FILTERS = (
    wording.counted,
    wording.margin_text,
    wording.p_value,
    wording.percent,
    wording.percent_span,
    wording.points,
    wording.span,
)


def render(package: str, template: str, **context: object) -> str:
    """
    Fill a template from the `templates` folder of a package. Every value is escaped.

    The template extends `frame.html`, and may import the macros of `parts.html`. The functions of
    `wording` are its filters.
    """
    page = _environment(package).get_template(template).render(context)
    # A model's reply may hold half a surrogate pair, which UTF-8 cannot carry.
    return page.encode("utf-8", "replace").decode()


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({function.__name__: function for function in _FILTERS})
    environment.filters["number"] = "{:,}".format
    environment.filters["words"] = lambda name: str(name).replace("_", " ")
    return environment
