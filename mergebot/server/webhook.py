"""POST /webhook: checks the signature, then parses, then stores, and only then acknowledges."""

import asyncio
import hashlib
import hmac
import json
import logging
import tempfile
from concurrent.futures import ThreadPoolExecutor
from typing import IO

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from mergebot.server import deliveries
from mergebot.server.batches import Batcher
from mergebot.server.deliveries import Delivery
from mergebot.server.intake import Intake
from mergebot.server.metrics import Metrics

log = logging.getLogger(__name__)
LARGEST_BODY = 25 * 2**20  # bytes
_MOST_IN_MEMORY = 2**18  # until its signature is checked, a longer body goes to a temporary file
_MOST_ON_DISK = 8 * LARGEST_BODY  # for all such bodies together
_BODY_TIMEOUT = 30  # seconds for a body to arrive


class _TurnedAway(Exception):
    def __init__(self, status: int, outcome: str, message: str) -> None:
        self.status, self.outcome, self.message = status, outcome, message


def _too_large() -> _TurnedAway:
    return _TurnedAway(413, "too_large", "The body is over 25 MB, which is more than GitHub sends.")


def _unsigned() -> _TurnedAway:
    return _TurnedAway(401, "bad_signature", "X-Hub-Signature-256 is missing, or was made with another webhook secret.")


class Webhook:
    def __init__(self, secret: bytes, intake: Intake, metrics: Metrics) -> None:
        self._secret, self._metrics, self._batcher = secret, metrics, Batcher(intake)
        self._parser = ThreadPoolExecutor(1, "parser")  # one large payload in memory at a time
        self._bytes_arriving = 0  # of the bodies that are being read

    async def receive(self, request: Request) -> Response:
        id_, event = (request.headers.get(f"x-github-{name}", "")[:64] for name in ("delivery", "event"))
        fields = {"delivery": id_, "event": event}
        try:
            delivery = await self._read(request, id_, event)
            if delivery and not await self._batcher.store(delivery):
                raise _TurnedAway(503, "not_stored", "The database is not answering.")
        except _TurnedAway as refusal:
            self._metrics.delivery(refusal.outcome)
            log.warning("delivery refused: %s", refusal.message, extra={"fields": fields})
            return JSONResponse({"error": refusal.message}, refusal.status)
        outcome = "stored" if delivery else "ignored"
        if delivery and delivery.repo:
            fields["repo"] = f"{delivery.repo.owner}/{delivery.repo.name}"
        self._metrics.delivery(outcome)
        log.info("delivery %s", outcome, extra={"fields": fields})
        return JSONResponse({"delivery": outcome}, 202 if delivery else 200)

    async def _read(self, request: Request, id_: str, event: str) -> Delivery | None:
        """Reads the body, and parses it if its signature is right. None is for an event that does not matter."""
        if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
            raise _too_large()
        if not (claimed := request.headers.get("x-hub-signature-256")):
            raise _unsigned()
        mac, size = hmac.new(self._secret, digestmod=hashlib.sha256), 0
        with tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY) as body:
            try:
                async with asyncio.timeout(_BODY_TIMEOUT):
                    async for chunk in request.stream():
                        size += len(chunk)
                        self._bytes_arriving += len(chunk)
                        if size > LARGEST_BODY:
                            raise _too_large()
                        if size > _MOST_IN_MEMORY and self._bytes_arriving > _MOST_ON_DISK:
                            raise _TurnedAway(503, "busy", "Too many large bodies are arriving at once.")
                        mac.update(chunk)
                        body.write(chunk)
            except (TimeoutError, ClientDisconnect):
                raise _TurnedAway(408, "incomplete", f"The body did not arrive within {_BODY_TIMEOUT} s.") from None
            finally:
                self._bytes_arriving -= size
            if not hmac.compare_digest(claimed.encode(), f"sha256={mac.hexdigest()}".encode()):
                raise _unsigned()
            if size > _MOST_IN_MEMORY:
                return await asyncio.wrap_future(self._parser.submit(_parse, id_, event, body))
            return _parse(id_, event, body)


def _parse(id_: str, event: str, body: IO[bytes]) -> Delivery | None:
    body.seek(0)
    try:
        payload = json.load(body)
    except (ValueError, RecursionError):
        raise _TurnedAway(400, "not_json", "The body is not JSON. Set the content type to application/json.") from None
    return deliveries.read(id_, event, payload)
