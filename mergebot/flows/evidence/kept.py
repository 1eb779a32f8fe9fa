"""Keeps what a finished job or run left behind, so that it is read from GitHub once.

All of it is kept on disk. An Action run has no disk from the run before, so short log readings also travel in the
record of the status comment. A pull request's CI cannot forge those: a record counts only if the bot wrote it and
nobody else edited it.
"""

import base64
import contextlib
import functools
import hashlib
import json
import uuid
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from mergebot.core.decision import JobVerdict
from mergebot.core.model import Job, Run, Suite
from mergebot.core.record import Record
from mergebot.flows.context import Reader
from mergebot.triage.facts import JobLog
from mergebot.triage.reading import VERSION, Passing

T = TypeVar("T")
_Packed = dict[str, JobLog]
_ANY_WORKFLOW = "github-actions[bot]"  # every workflow can write as this account
_MOST_PACKED = 12_000  # characters of a comment's 65,536
# A comment outlives a deleted log, so it gets failures and a few stray lines, and never a step's whole output.
_MOST_STRAYS = 20
_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)  # building one takes milliseconds


@dataclass
class _Readings:
    packed: set[str] = field(default_factory=set)  # as the comments hold them
    by_key: dict[str, JobLog] = field(default_factory=dict)


def recall(ctx: Reader, records: Iterable[Record]) -> None:
    """Takes over the readings in these records, which must be the bot's own and unedited."""
    if _comments_are_safe(ctx):
        ctx.cache(_Readings).packed.update(record.readings for record in records if record.readings)


def for_comment(ctx: Reader, verdicts: Sequence[JobVerdict]) -> str:
    """Packs the readings that these verdicts rest on, or as many as fit."""
    urls = [url for each in verdicts for url in (each.job.url, *(cited.url for cited in each.evidence))]
    known = ctx.cache(_Readings).by_key if _comments_are_safe(ctx) else {}
    keys = dict.fromkeys(_key(ctx, url) for url in urls if url) if known else {}
    logs = [(key, known[key]) for key in keys if key in known and _is_short(known[key])]
    while logs:
        plain = _adapter(_Packed).dump_json(dict(logs), exclude_defaults=True)
        packed = base64.b64encode(zlib.compress(plain)).decode()
        if len(packed) <= _MOST_PACKED:
            return packed
        logs = logs[: len(logs) // 2]
    return ""


def reading(ctx: Reader, job: Job) -> JobLog | None:
    readings, key = ctx.cache(_Readings), _key(ctx, job.url or job.id)
    while readings.packed and key not in readings.by_key:
        with contextlib.suppress(ValueError, zlib.error):  # written by another version
            readings.by_key |= _adapter(_Packed).validate_json(zlib.decompress(base64.b64decode(readings.packed.pop())))
    if key not in readings.by_key and (log := _load(_path(ctx, f"{job.id}-log"), JobLog)):
        readings.by_key[key] = log
    return readings.by_key.get(key)


def keep_reading(ctx: Reader, job: Job, log: JobLog) -> None:
    ctx.cache(_Readings).by_key[_key(ctx, job.url or job.id)] = log
    _save(_path(ctx, f"{job.id}-log"), log)


def passing(ctx: Reader, job: Job) -> Passing | None:
    return _load(_path(ctx, f"{job.id}-passing"), Passing)


def keep_passing(ctx: Reader, job: Job, log: Passing) -> None:
    _save(_path(ctx, f"{job.id}-passing"), log)


def run(ctx: Reader, suite: Suite) -> Run | None:
    return _load(_path_of(ctx, suite), Run) if _is_final(suite) else None


def keep_run(ctx: Reader, suite: Suite, found: Run) -> None:
    if _is_final(suite) and found.jobs and all(job.finished_at for job in found.jobs):  # else a re-run has just begun
        _save(_path_of(ctx, suite), found)


def _is_final(suite: Suite) -> bool:
    """The jobs of a workflow's finished attempt never change, whereas another App's checks can."""
    return suite.outline.workflow is not None and suite.outline.is_over


def _path_of(ctx: Reader, suite: Suite) -> Path:
    return _path(ctx, f"{suite.outline.id}-run-{_digest(repr(suite))}")


def _comments_are_safe(ctx: Reader) -> bool:
    return not ctx.api.observer and ctx.me != _ANY_WORKFLOW


def _is_short(log: JobLog) -> bool:
    return len(log.reading.printed) <= _MOST_STRAYS


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _rules(ctx: Reader) -> str:
    """Stands for all that can make the same log read differently."""
    return _digest(json.dumps([VERSION, ctx.settings.checks.patterns]))


def _key(ctx: Reader, url: str) -> str:
    """A job is known by its address here, since that is all that a verdict says of the trunk jobs it cites."""
    return f"{url} {_rules(ctx)}"


def _path(ctx: Reader, name: str) -> Path:
    return ctx.client.environment.cache_for("logs", ctx.repo.owner, ctx.repo.name) / f"{name}-{_rules(ctx)}.json"


def _load(path: Path, kind: type[T]) -> T | None:
    try:
        stored = path.read_bytes()
        return cast(T, _adapter(kind).validate_json(stored))
    except (OSError, ValueError):
        return None


def _save(path: Path, value: object) -> None:
    with contextlib.suppress(OSError):  # a cache is only ever a saving
        path.parent.mkdir(parents=True, exist_ok=True)
        fresh = path.with_suffix(f".{uuid.uuid4().hex}")
        fresh.write_bytes(_adapter(type(value)).dump_json(value))
        fresh.replace(path)
