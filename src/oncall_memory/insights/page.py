"""The insights report as one HTML file, which the web app shows too."""

from oncall_memory.insights.figures import Insights
from oncall_memory.insights.wording import duration, track_record
from oncall_memory.records.action_items import STATUS_WORDS
from oncall_memory.reports.rendering import render


def render_page(report: Insights, *, in_app: bool = False) -> str:
    """Render the report. `in_app` links incidents to their pages, and adds the app's buttons."""
    filters = (duration, track_record)
    return render(
        __package__, "insights.html", filters, report=report, in_app=in_app, statuses=STATUS_WORDS
    )
