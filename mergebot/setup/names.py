"""Whether the jobs and teams that the settings and rules name exist."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from mergebot.core.config import codeowners, merge_rules, settings
from mergebot.core.config.globs import matches
from mergebot.core.config.merge_rules import MergeRule
from mergebot.core.model import Job, Run
from mergebot.core.runs import covers_workflow, current, listed
from mergebot.core.text import code, codes, count, nearest, pulls
from mergebot.core.workflows.candidates import may_report
from mergebot.flows.commits.protection import protection_of
from mergebot.flows.context import Reader
from mergebot.github import people, setup_reads
from mergebot.setup import required, workflow
from mergebot.setup.access import GIVE_KEY, Access
from mergebot.setup.files import Files
from mergebot.setup.findings import Finding, fault, ok, problem, unknown, warning

RECENT = 10  # pull requests, and trunk commits
_AGAIN = "Open a pull request, let its CI finish, and run this again."


@dataclass(frozen=True)
class RecentCi:
    pulls: dict[int, tuple[Run, ...]]  # newest first; only those with a job
    trunk: list[Job]

    @classmethod
    def read(cls, ctx: Reader) -> "RecentCi":
        heads, commits = setup_reads.recent_commits(ctx.api, RECENT)
        every = [current(runs, ctx.own) for runs in ctx.runs([*heads.values(), *commits])]
        with_jobs = {number: runs for number, runs in zip(heads, every, strict=False) if _jobs(runs)}
        return cls(with_jobs, [job for runs in every[len(heads) :] for job in _jobs(runs)])

    @property
    def jobs(self) -> list[Job]:
        return [*(job for runs in self.pulls.values() for job in _jobs(runs)), *self.trunk]


def _jobs(runs: Sequence[Run]) -> list[Job]:
    return [job for run in runs for job in run.jobs]


def _hint(name: str, recent: RecentCi, short: bool = False) -> str:
    names = list(dict.fromkeys(job.short_name if short else job.name for job in recent.jobs))
    if close := nearest(name.replace("*", ""), names):
        return f"Did you mean {codes(close)}?"
    return f"Recent jobs: {codes(names, 5)}." if names else ""


def checks(ctx: Reader, files: Files, rules: Sequence[MergeRule]) -> Iterator[Finding]:
    recent = RecentCi.read(ctx)
    yield from _required_jobs_report(ctx, files, recent)
    yield from _nothing_is_left_unrequired(ctx, files, recent)
    yield from _workflows_without_a_file_wake(files, recent)
    if recent.jobs:
        yield from _other_names_match(ctx, rules, recent)
        if recent.pulls and not recent.trunk:
            trunk = code(files.trunk)
            yield warning(
                f"The last commits of {trunk} have no CI results, so there is no baseline to excuse a failure.",
                f"Run CI on pushes to {trunk}. A push made with `GITHUB_TOKEN` starts none.",
            )
    elif not files.on_pulls:
        yield warning("There is no sign of any CI, and a merge waits for a check.", "Add a workflow for it.")


def _required_jobs_report(ctx: Reader, files: Files, recent: RecentCi) -> Iterator[Finding]:
    given = ctx.settings.checks
    expected = [each.glob for each in required.expected(files) if not each.doubt]
    unseen = []
    for key, globs in (("checks.required", given.required), ("checks.cla", given.cla)):
        for glob in globs:
            fix = f"{_hint(glob, recent)} Correct {code(key)} in {code(settings.PATH)}, or make the job run."
            if off := _switched_off(ctx, files, glob):
                text = f"{code(glob)} is required, and {codes(off)} is disabled, so a merge waits until it times out."
                yield problem(text, f"Enable it at {ctx.repo.url}/actions, or take it out of {code(key)}.")
                continue
            is_coming = any(matches(each, [glob]) for each in expected)
            if is_coming and not recent.pulls:
                unseen.append(glob)
            else:
                yield _awaited(code(glob), partial(listed, globs=[glob]), recent, fix.strip(), is_coming)
    if unseen:
        yield unknown(f"The workflows have {codes(unseen, 5)}, but no recent pull request has run its CI.", _AGAIN)
    for check in protection_of(ctx, files.trunk).checks:
        fix = f"{_hint(check.name, recent, short=True)} Correct the rule at {ctx.repo.url}/settings/rules"
        yield _awaited(f"{code(check.name)}, which {code(files.trunk)} requires,", check.names, recent, fix.strip())


def _nothing_is_left_unrequired(ctx: Reader, files: Files, recent: RecentCi) -> Iterator[Finding]:
    given = ctx.settings.checks
    if unguarded := required.unguarded(files, given.required):
        yield warning(
            f"`checks.required` leaves out {codes(unguarded)}, which passes if an excused failure makes it skip.",
            "List it, if it runs for every pull request. Or empty the list: then any job that is skipped so blocks.",
        )
    outside = [job for runs in recent.pulls.values() for job in _jobs(runs) if not job.workflow]
    named = [*given.required, *given.cla, *given.ignored, *given.unstable]
    if outside and not any(listed(job, named) for job in outside):
        yield warning(
            f"No workflow file shows that {codes(dict.fromkeys(job.name for job in outside), 5)} is due, "
            "so a merge can go ahead before it has started.",
            "List the checks from outside Actions under `checks.required`, or under `checks.ignored`.",
        )


def _workflows_without_a_file_wake(files: Files, recent: RecentCi) -> Iterator[Finding]:
    """GitHub's own workflows, and those that an organisation requires, show only in their runs."""
    if not (own := files.own):
        return
    ran = dict.fromkeys(run.workflow for runs in recent.pulls.values() for run in runs if run.workflow)
    filed = {each.name for each in files.workflows}
    awaited = [name for name in ran if name not in filed and not covers_workflow(files.settings.checks.ignored, name)]
    if unheard := [name for name in awaited if not workflow.wakes_for(own, name)]:
        yield warning(
            f"{codes(unheard)} ran on a recent pull request and has no file on {code(files.trunk)}. Its end does not "
            "wake the bot, so a merge can wait for the hourly sweep.",
            f"If it still runs, list it under `workflow_run` in {code(own.path)}. `init` keeps it there.",
        )


def _other_names_match(ctx: Reader, rules: Sequence[MergeRule], recent: RecentCi) -> Iterator[Finding]:
    for name in dict.fromkeys(name for rule in rules for name in rule.mandatory_checks_name):
        if not any(name in job.name for job in recent.jobs):
            yield fault(
                all(name in rule.mandatory_checks_name for rule in rules),
                f"No recent job's name holds {code(name)}, so merges under a rule that makes it mandatory wait.",
                f"Correct {code(merge_rules.PATH)}. {_hint(name, recent)}".strip(),
            )
    for glob in ctx.settings.checks.never_excuse:
        if not any(listed(job, [glob]) for job in recent.jobs):
            fix = f"{_hint(glob, recent)} Correct it, or the job that you mean can be excused."
            yield warning(f"{code(glob)} in `checks.never_excuse` matches no recent job.", fix)


def _switched_off(ctx: Reader, files: Files, glob: str) -> list[str]:
    """The workflows that could report it, if all are disabled. Their files do not show that, so `init` cannot know."""
    paths = [each.path for each in files.on_pulls if may_report(each, glob)]
    states = (ctx.remember(("state", path), partial(setup_reads.workflow_state, ctx.api, path)) for path in paths)
    return paths if all(state and state.startswith("disabled") for state in states) else []


def _awaited(name: str, is_it: Callable[[Job], bool], recent: RecentCi, fix: str, is_coming: bool = False) -> Finding:
    """A pull request whose CI is still going shows only what it has, not what it lacks."""
    having = [number for number, runs in recent.pulls.items() if any(map(is_it, _jobs(runs)))]
    over = [number for number, runs in recent.pulls.items() if all(run.is_over for run in runs)]
    lacking = [number for number in over if number not in having]
    on_trunk = any(map(is_it, recent.trunk))
    if having and (since := [number for number in lacking if number > min(having)]):
        return warning(
            f"{name} has no job on {pulls(sorted(since))}, and a merge waits for one.",
            "Require only what runs on every pull request. A workflow is awaited whenever it is due, required or not.",
        )
    if having:
        return ok(f"{name} has a job on {count(len(having), 'recent pull request')}.")
    if lacking and not is_coming:
        where = "only on trunk" if on_trunk else f"on none of the last {count(len(lacking), 'pull request')}"
        return problem(f"{name} has a job {where}, so a merge waits until it times out.", fix)
    if on_trunk or is_coming:
        where = "has a job on trunk" if on_trunk else "is in a workflow"
        return unknown(f"{name} {where}, but no recent pull request shows it yet.", _AGAIN)
    return unknown(f"{name} matches no recent job, but no pull request has finished its CI.", f"{_AGAIN} Or: {fix}")


def teams(access: Access, rules: Sequence[MergeRule]) -> Iterator[Finding]:
    ctx, trunk = access.ctx, access.ctx.overview.default_branch
    named = [name for rule in rules for name in rule.approved_by]
    named += [name for names in ctx.settings.labels.cc.values() for name in names]
    if protection_of(ctx, trunk).code_owners:
        text = setup_reads.first_text(ctx.api, codeowners.PLACES)
        named += re.findall(r"(?<=\s)@([\w.-]+/[\w.-]+)", re.sub(r"(?<!\S)#.*", "", text))
    if not (wanted := sorted({name.lower() for name in named if "/" in name})):
        return
    found = people.teams(ctx.api, wanted, ())
    absent = [name for name in wanted if name not in found]
    if not absent:
        yield ok(f"Each team that is named has members: {codes(wanted)}.")
    elif not access.is_bot:
        yield unknown(f"This token sees no member of {codes(absent)}. The App may.", f"Check the names. {GIVE_KEY}")
    else:
        dead = [rule for rule in rules if rule.approved_by and all(e.lower() in absent for e in rule.approved_by)]
        nobody = f" Nobody can approve under {codes(rule.name for rule in dead)}." if dead else ""
        yield fault(
            bool(dead),
            f"The App sees no member of {codes(absent)}.{nobody}",
            "Write each as `org/team-slug`, see that it has members, and give the App `members: read`.",
        )
