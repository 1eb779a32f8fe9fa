"""Replays trunk's recent red commits: would an unrelated change that failed in the same way have landed?"""

from collections.abc import Iterator, Sequence

from mergebot.core.decision import JobEffect, JobVerdict, Verdict
from mergebot.core.model import Run, State
from mergebot.core.runs import current
from mergebot.core.text import code, count
from mergebot.errors import ApiRefused, BadToken, MergebotError
from mergebot.flows.context import Reader
from mergebot.flows.evidence.gather import replay
from mergebot.github import setup_reads
from mergebot.setup.files import Files
from mergebot.setup.findings import Finding, ok, unknown, warning

LOOK_BACK = 30  # trunk commits
MAX_COMMITS = 5
MAX_JOBS = 60  # that failed or were cancelled, over all the commits. Each costs a download, and perhaps one of a pass.
MAX_REMEDIES = 5


def red_commits(ctx: Reader, files: Files) -> Iterator[Finding]:
    _, recent = setup_reads.recent_commits(ctx.api, LOOK_BACK)
    results = {sha: current(runs, ctx.own) for sha, runs in zip(recent, ctx.runs(recent), strict=True)}
    red = [sha for sha, runs in results.items() if _is_red(runs, files)]
    trunk = code(files.trunk)
    if not red:
        yield ok(f"None of the last {count(len(recent), 'commit')} of {trunk} is red, so there is nothing to replay.")
        return
    try:
        replayed = [_obstacles(replay(ctx, sha), files) for sha in _affordable(red, results)]
    except (ApiRefused, BadToken):
        raise
    except MergebotError as error:
        yield unknown(f"The red commits of {trunk} could not be replayed. {error}", "Run this again.")
        return
    readable = [verdicts for verdicts in replayed if not any(map(_lacks_log, verdicts))]
    if not readable:
        why = "their logs are gone or closed to this token" if replayed else f"each has over {MAX_JOBS} failed jobs"
        yield unknown(f"No red commit of {trunk} was replayed: {why}.", "Run this again when trunk is next red.")
        return
    passed = sum(not verdicts for verdicts in readable)
    text = f"An unrelated change would have landed past {passed} of {count(len(readable), 'recent red commit')}"
    if passed == len(readable):
        yield ok(f"{text} of {trunk}.")
    else:
        yield warning(f"{text} of {trunk}.", "Make the changes below. Until then, `merge -i` lands past a failure.")
        yield from _by_remedy([verdict for verdicts in readable for verdict in verdicts])


def _is_red(runs: Sequence[Run], files: Files) -> bool:
    """Whether a finished run failed in a job that pull requests have too."""
    return any(
        job.state is State.FAILED and _matters(run, job.short_name, files)
        for run in runs
        if run.event == "push" and run.is_over
        for job in run.jobs
    )


def _matters(run: Run, job_name: str, files: Files) -> bool:
    workflow = files.workflows.by_path.get(run.path or "")
    if workflow not in files.on_pulls:
        return False
    plan = files.workflows.plan(run.path, files.occasion_of(workflow) or files.pull)
    return not plan.is_ruled_out(job_name) and not plan.may_fail(job_name)


def _affordable(red: Sequence[str], results: dict[str, tuple[Run, ...]]) -> list[str]:
    chosen: list[str] = []
    left = MAX_JOBS
    for sha in red:
        cost = sum(job.state in (State.FAILED, State.CANCELLED) for run in results[sha] for job in run.jobs)
        if cost <= left and len(chosen) < MAX_COMMITS:
            chosen.append(sha)
            left -= cost
    return chosen


def _obstacles(verdicts: Sequence[JobVerdict], files: Files) -> list[JobVerdict]:
    """Lists the jobs that would have kept the change from landing. A summary job only repeats another's verdict."""
    return [
        verdict
        for verdict in verdicts
        if verdict.effect in (JobEffect.BLOCKS, JobEffect.WAITS) and verdict.run.is_over and not verdict.sums_up
        if _matters(verdict.run, verdict.job.short_name, files)
    ]


def _lacks_log(verdict: JobVerdict) -> bool:
    return verdict.verdict is Verdict.PENDING or verdict.lacks_log


def _by_remedy(verdicts: Sequence[JobVerdict]) -> Iterator[Finding]:
    groups: dict[str, list[JobVerdict]] = {}
    for verdict in verdicts:
        groups.setdefault(_remedy(verdict), []).append(verdict)
    for remedy, group in sorted(groups.items(), key=lambda item: -len(item[1]))[:MAX_REMEDIES]:
        others = len({verdict.job.name for verdict in group}) - 1
        alike = f" The same fix goes for {count(others, 'more job')}." if others else ""
        yield warning(f"{code(group[0].job.name)} {group[0].why}{alike}", remedy)


def _remedy(verdict: JobVerdict) -> str:
    """Says what to change in the repository. A verdict's own remedy is for the author of one pull request."""
    if verdict.verdict is Verdict.UNTESTED:
        accept = "list the job under `checks.excuse_untested`, to land without those tests while trunk is broken."
        return f"In the workflow, {verdict.prevention}. Or {accept}" if verdict.prevention else f"You can {accept}"
    if verdict.verdict is Verdict.INFRA:
        return "A waiting merge re-runs such a job. If it is common, raise `checks.retries`."
    if verdict.verdict is Verdict.UNKNOWN:
        return "Make the job print what failed, or describe its failure lines in `checks.patterns`."
    return "Keep it passing on trunk, since the settings do not let it be excused."
