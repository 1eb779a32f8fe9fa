"""GET /healthz and GET /metrics."""

import asyncio

import sqlalchemy as sa
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from mergebot.server.inbox import Inbox
from mergebot.server.metrics import Metrics


def routes(inbox: Inbox, metrics: Metrics) -> list[Route]:
    # Pages may fill Starlette's threads while they wait for GitHub, so these use asyncio's own.
    async def show_health(request: Request) -> Response:
        try:
            return JSONResponse({"pending": await asyncio.to_thread(inbox.pending)})
        except sa.exc.SQLAlchemyError:
            return JSONResponse({"error": "The database is not answering."}, 503)

    async def show_metrics(request: Request) -> Response:
        return Response(await asyncio.to_thread(metrics.text), media_type=CONTENT_TYPE_LATEST)

    return [Route("/healthz", show_health), Route("/metrics", show_metrics)]
