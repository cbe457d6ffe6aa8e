"""Serves Prometheus metrics, and logs each request. Neither includes request content."""

import logging
import time
from contextlib import suppress
from functools import partial

import prometheus_client as prometheus
from fastapi import APIRouter, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oncall_memory.access.models import needs
from oncall_memory.errors import UnavailableError
from oncall_memory.surfaces.http import AppDep

router = APIRouter()
logger = logging.getLogger("oncall_memory.requests")

_METHODS = ("GET", "HEAD", "POST", "PATCH", "DELETE")
_BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


class Metrics:
    """The Prometheus metrics of one server."""

    def __init__(self) -> None:
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)
        self.requests = prometheus.Histogram(
            "oncall_request_seconds",
            "Requests that this process answered.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=self.registry,
        )
        gauge = partial(prometheus.Gauge, registry=self.registry)
        self.up = gauge("oncall_up", "Whether a part answers.", ["part"])
        self.incidents = gauge("oncall_incidents", "Records.", ["status"])
        self.waiting = gauge("oncall_waiting", "Background work.", ["queue"])
        self.stale = gauge("oncall_connector_stale", "No sync for three intervals.", ["connector"])


class MetricsMiddleware:
    """ASGI middleware that times each request, and logs its route and status."""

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
    """Give the metrics in Prometheus's text format."""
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
    text = prometheus.generate_latest(metrics.registry)
    return Response(text, media_type=prometheus.CONTENT_TYPE_LATEST)
