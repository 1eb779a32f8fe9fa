"""Gets what each job's log says: streamed, side by side, and only once."""

import contextlib
import hashlib
import json
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from mergebot.core.model import Job, State
from mergebot.errors import ApiRefused, Unavailable
from mergebot.flows.context import Reader
from mergebot.github import finished_jobs
from mergebot.github.finished_jobs import JobDetails, LogGone, LogNotFound
from mergebot.triage import scan
from mergebot.triage.facts import JobLog
from mergebot.triage.reading import Annotation, Passing, Reading

T = TypeVar("T")
_AT_ONCE = 8
_STORING = timedelta(minutes=2)  # how long after a job its log may still be missing


def read(ctx: Reader, jobs: Iterable[Job]) -> dict[str, JobLog | None]:
    """Reads jobs that failed or were cancelled, by id. None means that the log may be there later."""
    found: dict[str, JobLog | None] = ctx.remember("job logs", dict)
    wanted = {job.id: job for job in jobs}
    for job in wanted.values():
        if job.id not in found and job.workflow and (kept := _kept(_path(ctx, job, "log"), JobLog)):
            found[job.id] = kept
    if unread := [job for job in wanted.values() if job.id not in found]:
        details = finished_jobs.details(ctx.api, unread)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            logs = pool.map(lambda job: _read(ctx, job, details[job.id]), unread)
            found |= {job.id: log for job, log in zip(unread, logs, strict=True)}
    return {id_: found[id_] for id_ in wanted}


def _read(ctx: Reader, job: Job, details: JobDetails) -> JobLog | None:
    patterns = ctx.settings.checks.patterns
    annotations = [Annotation(path, message) for path, message in details.annotations]
    if len(annotations) > finished_jobs.MAX_ANNOTATIONS:
        return JobLog(Reading(doubt=f"it has more than {finished_jobs.MAX_ANNOTATIONS:,} annotations"))
    if job.workflow is None:
        return JobLog(scan.read_check(job.output, patterns, annotations))
    just_ended = job.finished_at is not None and ctx.now() - job.finished_at < _STORING
    try:
        reading = finished_jobs.download(ctx.api, job, lambda chunks: scan.read_log(chunks, patterns, annotations))
    except Unavailable as error:
        if error.retry_after:
            raise
        return None  # one bad log must not keep the request from its time-out
    except ApiRefused as error:
        if isinstance(error, LogNotFound) and job.output:  # a check made through the API has no log
            return JobLog(scan.read_check(job.output, patterns, annotations))
        said = scan.read_log([], patterns, annotations)
        if said.timed_out or (said.infra and not said.failures):  # a lost runner leaves only an annotation
            return JobLog(said)
        if isinstance(error, LogNotFound) and just_ended and job.state is State.FAILED:
            return None  # whereas a job that was cancelled early never gets a log
        why = "its log is gone" if isinstance(error, LogGone) else f"its log is closed to me. {error}"
        return JobLog(Reading(doubt=why), is_missing=True)
    log = JobLog(reading, details.skipped_after_failure)
    if not (just_ended and reading.doubt):  # it may not have been stored whole yet
        _keep(_path(ctx, job, "log"), log)
    return log


def passing(ctx: Reader, jobs: Iterable[Job]) -> dict[str, Passing]:
    """Reads jobs that passed, by id. One whose log is gone is left out."""
    found: dict[str, Passing | None] = ctx.remember("passing logs", dict)
    wanted = {job.id: job for job in jobs}
    unread = [job for job in wanted.values() if job.id not in found]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        found |= zip([job.id for job in unread], pool.map(lambda job: _passing(ctx, job), unread), strict=True)
    return {id_: log for id_ in wanted if (log := found[id_])}


def _passing(ctx: Reader, job: Job) -> Passing | None:
    if job.workflow is None:
        return scan.read_passing([job.output.encode(errors="replace")])
    path = _path(ctx, job, "passing")
    if kept := _kept(path, Passing):
        return kept
    try:
        log = finished_jobs.download(ctx.api, job, scan.read_passing)
    except ApiRefused:
        return None
    _keep(path, log)
    return log


def _path(ctx: Reader, job: Job, kind: str) -> Path:
    rules = hashlib.sha256(json.dumps([scan.VERSION, ctx.settings.checks.patterns]).encode()).hexdigest()[:12]
    return ctx.client.environment.cache_for("logs", ctx.repo.owner, ctx.repo.name) / f"{job.id}-{kind}-{rules}.json"


def _kept(path: Path, kind: type[T]) -> T | None:
    try:
        return TypeAdapter(kind).validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None


def _keep(path: Path, value: object) -> None:
    with contextlib.suppress(OSError):  # a cache is only ever a saving
        path.parent.mkdir(parents=True, exist_ok=True)
        fresh = path.with_suffix(f".{uuid.uuid4().hex}")
        fresh.write_bytes(TypeAdapter(type(value)).dump_json(value))
        fresh.replace(path)
