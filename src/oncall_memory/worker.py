"""Wires the features' job handlers to their queues, for a server or for `oncall worker`."""

from contextlib import AbstractAsyncContextManager

from oncall_memory.alerts.worker import AlertResponder
from oncall_memory.app import App
from oncall_memory.jobs.consumers import Consumer, consuming
from oncall_memory.slack.worker import Conversation


def responding(app: App, site: str = "http://127.0.0.1:8000") -> AbstractAsyncContextManager[None]:
    """Run the alert, Slack, write-up extraction and connector jobs while the context is open.

    Links in their messages lead to `site`, unless ONCALL_PUBLIC_URL is set.
    """
    site = app.settings.public_url or site
    alerts = AlertResponder(app, site)
    consumers = [Consumer(app.alerts.queue, alerts.handle, recover=app.alerts.recover)]
    if app.settings.slack_listens:
        consumers.append(Consumer(app.slack_inbox.queue, Conversation(app, site).handle))
    consumers += [app.findings.consumer, app.connectors.consumer]
    return consuming(app.endpoints.database_url, *consumers)
