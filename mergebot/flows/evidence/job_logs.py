"""Gets what each job's log says: streamed, side by side, and only once."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from mergebot.core.model import Job, State
from mergebot.errors import ApiRefused, Unavailable
from mergebot.flows.context import Reader
from mergebot.flows.evidence import kept
from mergebot.github import finished_jobs
from mergebot.github.finished_jobs import JobDetails, LogGone, LogNotFound
from mergebot.triage.facts import JobLog
from mergebot.triage.reading import Annotation, Passing, Reading

_AT_ONCE = 8
_STORING = timedelta(minutes=2)  # how long after a job its log may still be missing


def read(ctx: Reader, jobs: Iterable[Job]) -> dict[str, JobLog | None]:
    """Reads jobs that failed or were cancelled, by id. None means that the log may be there later."""
    wanted = {job.id: job for job in jobs}
    found: dict[str, JobLog | None] = ctx.remember("job logs", dict)
    if details := read_details(ctx, wanted.values()):
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            found |= zip(details, pool.map(lambda id_: _read(ctx, wanted[id_], details[id_]), details), strict=True)
    return {id_: found[id_] for id_ in wanted}


def read_details(ctx: Reader, jobs: Iterable[Job]) -> dict[str, JobDetails]:
    """The first half of `read`, which can share a request. Gives those jobs whose logs are still to be read."""
    found: dict[str, JobLog | None] = ctx.remember("job logs", dict)
    unread = [job for job in jobs if job.id not in found]
    found |= {job.id: log for job in unread if job.workflow and (log := kept.reading(ctx, job))}
    unread = [job for job in unread if job.id not in found]
    return details_of(ctx, unread)


def details_of(ctx: Reader, jobs: Sequence[Job]) -> dict[str, JobDetails]:
    """Reads the steps and annotations of finished jobs, by id."""
    details: dict[str, JobDetails] = ctx.remember("job details", dict)
    details |= finished_jobs.details(ctx.api, [job for job in jobs if job.id not in details])
    return {job.id: details[job.id] for job in jobs}


def _read(ctx: Reader, job: Job, details: JobDetails) -> JobLog | None:
    from mergebot.triage import scan  # the log formats take a tenth of the Action's start, and most runs read no log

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
        kept.keep_reading(ctx, job, log)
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
    from mergebot.triage import scan  # as in `_read`

    if job.workflow is None:
        return scan.read_passing([job.output.encode(errors="replace")])
    if known := kept.passing(ctx, job):
        return known
    try:
        log = finished_jobs.download(ctx.api, job, scan.read_passing)
    except ApiRefused:
        return None
    kept.keep_passing(ctx, job, log)
    return log
