"""Prometheus metrics. Anyone may read them, so no label names a repository, an installation or a person."""

import threading
from collections import OrderedDict
from collections.abc import Iterator

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from mergebot.core.decision import Verdict
from mergebot.flows.context import Writer
from mergebot.github.app import App
from mergebot.server.backlog import Backlog

_REMEMBERED = 50_000  # verdicts


class Metrics(Collector):
    def __init__(self, backlog: Backlog, app: App) -> None:
        self._backlog, self._app = backlog, app
        self._registry = registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self._deliveries = Counter("mergebot_deliveries", "Webhooks, by outcome.", ["outcome"], registry=registry)
        self._jobs = Histogram(
            "mergebot_job_seconds",
            "Jobs, by outcome.",
            ["outcome"],
            buckets=(0.5, 1, 3, 10, 60, 600),
            registry=registry,
        )
        self._to_land = Histogram(
            "mergebot_time_to_land_seconds",
            "From the command to trunk, with the wait for checks.",
            buckets=(3, 10, 30, 60, 300, 900, 1800, 3600, 7200, 21600, 86400),
            registry=registry,
        )
        self._verdicts = Counter("mergebot_verdicts", "Finished CI jobs, by verdict.", ["verdict"], registry=registry)
        self._counted: OrderedDict[int, None] = OrderedDict()
        self._lock = threading.Lock()

    def delivery(self, outcome: str) -> None:
        self._deliveries.labels(outcome).inc()

    def job(self, outcome: str, seconds: float) -> None:
        self._jobs.labels(outcome).observe(seconds)

    def observe(self, ctx: Writer) -> None:
        for waited in ctx.report.waits:
            self._to_land.observe(max(0, waited.total_seconds()))
        with self._lock:
            for each in (each for decision in ctx.report.decisions.values() for each in decision.jobs):
                key = hash((each.job.id, each.verdict))  # each evaluation gives the same verdicts again
                if each.verdict is not Verdict.PENDING and key not in self._counted:
                    self._counted[key] = None
                    self._verdicts.labels(each.verdict.value).inc()
            while len(self._counted) > _REMEMBERED:
                self._counted.popitem(last=False)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        quota = GaugeMetricFamily(
            "mergebot_api_quota_remaining", "What the installation with the least has left.", labels=["resource"]
        )
        figures = [pair for client in self._app.clients() for pair in list(client.quota.items())]
        for resource in sorted({resource for resource, _ in figures}):
            quota.add_metric([resource], min(left for each, (left, _) in figures if each == resource))
        yield quota
        try:
            backlog = self._backlog
            pending, failing, overdue = backlog.pending(), backlog.failing(), backlog.overdue_seconds()
        except sa.exc.SQLAlchemyError:  # the other figures matter most during an outage
            return
        yield GaugeMetricFamily("mergebot_backlog", "Wake-ups in work or due within 30 s.", pending)
        yield GaugeMetricFamily("mergebot_backlog_failing", "Wake-ups whose last job failed.", failing)
        yield GaugeMetricFamily("mergebot_backlog_age_seconds", "How long the oldest has been due.", overdue)

    def text(self) -> bytes:
        return generate_latest(self._registry)
