"""Suggests `checks.required`: the jobs that report on every pull request, stacked or not, and on every candidate."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mergebot.core.config.globs import matches
from mergebot.core.runs import covers_workflow
from mergebot.core.text import code, one_line
from mergebot.core.workflows import PlannedJob, Workflow
from mergebot.core.workflows.expressions import ANY_TEXT
from mergebot.core.workflows.planning import fits
from mergebot.setup import gaps, publishing
from mergebot.setup.files import Files

_LEG = f" ({ANY_TEXT})"


@dataclass(frozen=True)
class Expected:
    glob: str  # on "Workflow / job"
    doubt: str = ""  # why requiring it could hold a merge up


def expected(files: Files) -> list[Expected]:
    """Lists the jobs of the workflows that run for pull requests, less those that a sure glob covers."""
    found: list[Expected] = []
    for workflow in files.on_pulls:
        if doubt := _workflow_doubt(files, workflow):
            found.append(Expected(f"{workflow.name} / *", doubt))
        else:
            found += [Expected(f"{workflow.name} / {job.glob}", job.doubt) for job in _jobs(files, workflow)]
    sure = {job.glob.casefold(): job for job in found if not job.doubt}
    wide = [job.glob for job in sure.values() if "*" in job.glob]
    kept = [job for job in sure.values() if not matches(job.glob, (glob for glob in wide if glob != job.glob))]
    return [*kept, *{job.glob: job for job in found if job.glob.casefold() not in sure}.values()]


def unguarded(files: Files, globs: Sequence[str]) -> list[str]:
    """Names the tests that a failed job can skip, and that these globs leave out.

    Once any job is required, only a required one blocks by being skipped. So these could land without having run.
    """
    ids = [
        f"{workflow.name} / {job.key[0]}"
        for workflow in files.on_pulls
        for job in files.jobs(workflow, files.occasion_of(workflow) or files.pull)
        if _can_be_starved(job) and not _is_listed(job, workflow, globs) and not publishing.is_for_releases(workflow)
    ]
    return list(dict.fromkeys(ids)) if globs else []


def _can_be_starved(job: PlannedJob) -> bool:
    is_test = gaps.tests_code(job) and not publishing.ever_publishes(job.definition)
    return bool(job.needs) and not job.runs_after_failure and not job.may_fail and is_test


def _is_listed(job: PlannedJob, workflow: Workflow, globs: Sequence[str]) -> bool:
    """Whether the globs match the name that the job has when it is skipped, which is as its file writes it."""
    caller = workflow.jobs[job.key[0]]
    name = caller.name if caller.needs else job.name  # a call that is skipped shows none of its jobs
    return covers_workflow(globs, workflow.name) or matches(f"{workflow.name} / {name}", globs)


def _workflow_doubt(files: Files, workflow: Workflow) -> str:
    trigger, push = workflow.triggers.get("pull_request"), workflow.triggers.get("push")
    if trigger is None or not files.pull.starts(workflow):
        return f"it has no `pull_request` trigger for {code(files.trunk)}"
    if not trigger.has_type("opened"):
        return "its `types` lack `opened`"
    if trigger.filters_paths or (push and push.filters_paths):
        return "it has a path filter"
    if publishing.is_for_releases(workflow):
        return "it releases or deploys"
    # A candidate needs a workflow that runs on trunk in any case, so requiring that one asks for nothing more.
    if not (files.candidate.starts(workflow) or files.trunk_push.starts(workflow)):
        return "it runs on no push, so no candidate would have it"
    return ""


def _jobs(files: Files, workflow: Workflow) -> Iterator[Expected]:
    occasions = files.pull, files.stacked_pull, files.candidate
    plans = [files.workflows.plan(workflow.path, occasion).jobs for occasion in occasions]
    certain = set.intersection(*({_pattern(job) for job in jobs if job.runs} for jobs in plans))
    patterns = list(dict.fromkeys(map(_pattern, plans[0])))
    for job in files.jobs(workflow, files.pull):
        glob, doubt = _glob(_pattern(job), patterns), ""
        if job.may_fail:
            doubt = "it has `continue-on-error`"
        elif job.definition.uses.startswith("./"):
            doubt = f"it calls {code(job.definition.uses)}, which is missing, broken or nested too deep"
        elif _pattern(job) not in certain and not (_can_be_starved(job) and _reports_when_skipped(job, glob)):
            doubt = "a condition or a computed matrix may skip it"
        yield Expected(glob, doubt)


def _reports_when_skipped(job: PlannedJob, glob: str) -> bool:
    is_plain = len(job.key) == 1 and not job.definition.uses and "needs." not in str(job.definition.matrix)
    return is_plain and matches(job.definition.name, [glob])


def _pattern(job: PlannedJob) -> str:
    """Gives the job's name with its leg left open, so that a change to the matrix needs no change of settings."""
    return next((loose for loose in job.loose_names if fits(job.name, loose)), job.name)


def _glob(pattern: str, patterns: Sequence[str]) -> str:
    """GitHub cuts a long list of a leg's values short, and shows none for a matrix that is skipped."""
    stem = pattern.partition(_LEG)[0]
    is_shared = any(other.startswith(stem) and not other.startswith(stem + _LEG) for other in patterns)
    glob = pattern.replace(_LEG, " (*" if is_shared else "*").replace(ANY_TEXT, "*")
    return re.sub(r"\*(?:[^\w/]*\*)+", "*", one_line(glob, 1000))
