"""Prometheus metrics, and a log line for each request. Neither holds anything that was sent."""

import logging
import time
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oncall_memory.access.models import needs
from oncall_memory.errors import UnavailableError
from oncall_memory.surfaces.http import AppDep

router = APIRouter()
logger = logging.getLogger("oncall_memory.requests")

_METHODS = ("GET", "HEAD", "POST", "PATCH", "DELETE")
_BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "oncall_request_seconds",
            "Requests that this process answered.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self.up = Gauge("oncall_up", "Whether a part answers.", ["part"], registry=registry)
        self.incidents = Gauge("oncall_incidents", "Records.", ["status"], registry=registry)
        self.waiting = Gauge("oncall_waiting", "Background work.", ["queue"], registry=registry)
        self.stale = Gauge(
            "oncall_connector_stale",
            "Whether no sync has succeeded for three intervals.",
            ["connector"],
            registry=registry,
        )


class Measured:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            seconds = time.perf_counter() - started
            method = scope["method"] if scope["method"] in _METHODS else "other"
            route = getattr(scope.get("route"), "path", "other")  # the template, with no id in it
            self._metrics.requests.labels(method, route, status).observe(seconds)
            fields = {"method": method, "route": route, "status": status, "seconds": seconds}
            logger.info("%s %s %d", method, route, status, extra={"fields": fields})


@router.get("/metrics", include_in_schema=False)
@needs("viewer")
async def scrape(app: AppDep, request: Request) -> Response:
    metrics: Metrics = request.app.state.metrics
    health = await app.health.report()
    metrics.up.labels("ledger").set(health.ledger.state == "up")
    metrics.up.labels("memory").set(health.memory.state == "up")
    for status, count in health.ledger.incidents or ():
        metrics.incidents.labels(status).set(count)
    if index := health.memory.index:
        metrics.waiting.labels("index").set(index.pending)
        metrics.waiting.labels("index_stuck").set(index.stuck)
        with suppress(UnavailableError):
            metrics.waiting.labels("alerts").set(len(await app.alerts.pending()))
            connectors = await app.connectors.all()
            metrics.stale.clear()  # of those that were removed
            for connector in connectors:
                metrics.stale.labels(connector.config.name).set(connector.stale)
    return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)
