"""Tells from a list of runs, without their jobs or logs, whether a pull request needs another evaluation.

The answer only ever saves work. Nothing lands on it, and each waiting request is evaluated once an hour regardless.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto

from mergebot.core.decision import Decision, Verdict
from mergebot.core.model import Job, Run, State, Suite
from mergebot.core.record import Hold, Seen
from mergebot.core.request import job_mark

Suites = Mapping[str, Sequence[Suite]]  # by commit, without the bot's own
_FINE = (State.PENDING, State.PASSED, State.SKIPPED)
_MOST_AWAITED = 20  # any one of them is enough to hold a merge


class Progress(Enum):
    NONE = auto()
    SOME = auto()  # more has finished, but something that it waits for is still running
    NEWS = auto()  # the decision may be another one


def heads_of(decision: Decision) -> dict[int, str]:
    return {pull.number: pull.head for pull in (decision.stack.pulls if decision.stack else [decision.pull])}


def baselines_of(decision: Decision) -> list[str]:
    return sorted({each.awaited_baseline for each in decision.jobs if each.awaited_baseline})


def seen_in(decision: Decision, suites: Suites, hold: Hold | None) -> Seen:
    """`suites` must be those that the decision was made from."""
    heads = heads_of(decision)
    return Seen(
        heads=heads,
        baselines=baselines_of(decision),
        digests={sha: digest(states(listed)) for sha, listed in suites.items()},
        troubles=_troubles(suites, heads.values()),
        awaited=awaited_in(decision),
        hold=hold,
    )


def awaited_in(decision: Decision) -> list[str]:
    """Lists the runs and statuses that must end before the pull request can land."""
    running = [each for each in decision.jobs if each.verdict is Verdict.PENDING and each.job.state is State.PENDING]
    ids = {each.job.id for each in running}
    marks = set()
    for each in running:
        if each.run.app is None:
            marks.add(job_mark(each.job))
        elif all(job.id in ids for job in each.run.jobs if job.state is State.PENDING):  # an ignored job may outlast it
            marks.add(str(each.run.id))
    return sorted(marks)[:_MOST_AWAITED]


def since(seen: Seen, number: int, suites: Suites) -> Progress:
    """Compares the runs of the commits that `seen` watches with how they were then."""
    changed = {sha for sha, before in seen.digests.items() if digest(states(suites[sha])) != before}
    if not changed:
        return Progress.NONE
    heads = seen.heads.values()
    running = {mark for sha in heads for mark, part in _parts(suites.get(sha, ())) if part.state is State.PENDING}
    if running.isdisjoint(seen.awaited) or changed.intersection(seen.baselines):
        return Progress.NEWS
    # Any failure may end a request. Without one, the first failure is news, and the rest can wait for the end.
    if _troubles(suites, heads) != seen.troubles and (seen.hold or not seen.troubles):
        return Progress.NEWS
    return Progress.SOME if seen.heads.get(number) in changed else Progress.NONE


def digest(facts: Iterable[object]) -> str:
    return hashlib.sha256(repr(sorted(map(repr, facts))).encode()).hexdigest()[:10]


def _parts(suites: Iterable[Suite]) -> Iterator[tuple[str, Run | Job]]:
    """Lists each run and each status, with a short name for it."""
    for suite in suites:
        if suite.node_id is None:
            yield from ((job_mark(status), status) for status in suite.outline.jobs)
        else:
            yield str(suite.outline.id), suite.outline


def states(suites: Iterable[Suite]) -> list[tuple[str, str, State]]:
    return [(mark, _attempt(suite), part.state) for suite in suites for mark, part in _parts([suite])]


def _attempt(suite: Suite) -> str:
    """Where GitHub gives an attempt no number, its end tells it from an earlier one that ended alike."""
    is_unnumbered = suite.node_id is not None and not suite.knows_attempt
    return str(suite.changed_at if is_unnumbered and suite.outline.is_over else suite.outline.attempt)


def _troubles(suites: Suites, heads: Iterable[str]) -> str:
    every = states(suite for sha in heads for suite in suites.get(sha, ()))
    bad = [(mark, attempt) for mark, attempt, state in every if state not in _FINE]
    return digest(bad) if bad else ""
