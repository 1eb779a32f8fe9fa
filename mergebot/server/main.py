"""`mergebot serve`: puts the parts together, and runs them until a signal."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
from collections.abc import AsyncIterator, Mapping

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Route

from mergebot.errors import MergebotError
from mergebot.git import clone, fetcher
from mergebot.github.app import App
from mergebot.server import chores, database, logs, monitoring, pages, running_checks
from mergebot.server.allowance import Allowance
from mergebot.server.backlog import Backlog
from mergebot.server.cache import Cache
from mergebot.server.config import Config
from mergebot.server.directory import Directory
from mergebot.server.health import Health
from mergebot.server.inbox import Inbox
from mergebot.server.intake import Intake
from mergebot.server.jobs import Jobs
from mergebot.server.metrics import Metrics
from mergebot.server.runs import Runs
from mergebot.server.scheduler import Scheduler
from mergebot.server.services import Services
from mergebot.server.watch import Watch
from mergebot.server.webhook import Webhook

log = logging.getLogger(__name__)


def serve(environ: Mapping[str, str], host: str, port: int) -> None:
    logs.start()
    web = application(environ)
    gc.freeze()  # a full collection of what the imports made would hold up every webhook
    options = uvicorn.Config(
        web,
        lifespan="on",
        log_config=None,
        access_log=False,  # a sign-in's code is in a query string
        server_header=False,
        limit_concurrency=400,  # each may hold 256 KB before its signature is checked
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(options)
    for stop in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises the signal again once it has stopped
        signal.signal(stop, server.handle_exit)
    with listen(host, port) as listener:
        log.info("listening", extra={"fields": {"host": host, "port": listener.getsockname()[1]}})
        server.run([listener])
    if not server.started:
        raise MergebotError("The server could not start. The log above has the cause.")
    log.info("stopped" if web.state.jobs_finished else "stopped; the jobs that were cut short will run again")
    if not web.state.jobs_finished:
        fetcher.close_all()
        os._exit(0)  # Python would wait for their threads


def application(environ: Mapping[str, str]) -> Starlette:
    """Builds the web application, which runs jobs for as long as it is served.

    A process can have only one at a time. Raises MergebotError on a bad setting.
    """
    config = Config.read(environ)
    app = App(config.environment, config.app_id, config.private_key)
    clone.version()  # refuses to start if git is missing or too old
    engine = database.connect(config.database_url)
    inbox, directory = Inbox(engine), Directory(engine, config.environment.server)
    cache, metrics = Cache(config.environment, config.cache_bytes), Metrics(Backlog(engine), app)
    health = Health(engine, app, config.environment.cache)
    watch = Watch(engine)
    runs = Runs(app, inbox, directory, cache, watch, Allowance(engine), config.public_url)
    runs.callbacks.append(metrics.observe)
    jobs = Jobs(app, inbox, directory, runs, metrics, health, config.sweep_seconds)
    services = Services(
        config.environment, environ, directory.installed, watch.requests_in, app.client_for, runs.callbacks.append
    )
    webhook = Webhook(config.webhook_secret, Intake(engine), metrics)
    scheduler = Scheduler(engine, inbox, jobs.run, config.workers)
    routes = [
        Route("/webhook", webhook.receive, methods=["POST"]),
        *monitoring.routes(lambda: health.report(scheduler.is_stalled()), metrics),
        *pages.routes(services),
    ]

    def start() -> None:
        inbox.sweep_everything()
        scheduler.start()
        chores.repeat("Checking its health", 10, health.probe, until=scheduler.stopping)
        chores.repeat("Pruning the cache", 600, cache.prune, until=scheduler.stopping)
        chores.repeat("Forgetting old checks", 600, lambda: running_checks.forget_old(engine), until=scheduler.stopping)

    @contextlib.asynccontextmanager
    async def lifespan(web: Starlette) -> AsyncIterator[None]:
        try:
            await asyncio.to_thread(start)
            yield
        finally:
            web.state.jobs_finished = await asyncio.to_thread(scheduler.stop)

    web = Starlette(routes=routes, lifespan=lifespan)
    web.state.jobs_finished = False
    return web


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise MergebotError(f"Cannot listen on {host}:{port}: {error.strerror}. Change --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # asyncio sets it only on sockets that it made
    return listener
