"""GET /healthz and GET /metrics."""

import asyncio
from collections.abc import Callable

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from mergebot.server.health import Report
from mergebot.server.metrics import Metrics


def routes(health: Callable[[], Report], metrics: Metrics) -> list[Route]:
    # Pages may fill Starlette's threads while they wait for GitHub, so these use asyncio's own.
    async def show_health(request: Request) -> Response:
        report = await asyncio.to_thread(health)
        shown: dict[str, object] = {} if report.pending is None else {"pending": report.pending}
        if report.faults:
            shown["error"] = " ".join(report.faults)
        if report.warnings:
            shown["warnings"] = report.warnings
        return JSONResponse(shown, 503 if report.faults else 200)

    async def show_metrics(request: Request) -> Response:
        return Response(await asyncio.to_thread(metrics.text), media_type=CONTENT_TYPE_LATEST)

    return [Route("/healthz", show_health), Route("/metrics", show_metrics)]
