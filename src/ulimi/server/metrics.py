"""What `/metrics` tells Prometheus. No label holds anything that a client chose."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_ROUTES = ("/identify", "/segment", "/info", "/health", "/metrics")
_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "ulimi_requests", "HTTP requests.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "ulimi_request_seconds",
            "Time from a request's headers to its answer.",
            ["route"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self.audio = Counter("ulimi_audio_seconds", "Audio heard.", ["route"], registry=registry)
        self.jobs = Gauge("ulimi_jobs", "Requests at work or in the queue.", registry=registry)
        self.streams = Gauge("ulimi_streams", "Open live streams.", registry=registry)
        self.held = Gauge("ulimi_upload_bytes", "Bytes of uploads in memory.", registry=registry)


class Counting:
    """Middleware that counts and times HTTP requests, refused ones included."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        route = scope["path"] if scope["path"] in _ROUTES else "other"
        start, status = time.perf_counter(), 500

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_noting_status)
        finally:
            self._metrics.requests.labels(route, status).inc()
            self._metrics.seconds.labels(route).observe(time.perf_counter() - start)
