"""Trunk's health as people see it: in `mergebot trunk`, on the pages and in the bot's issues. It writes nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from mergebot.core import message
from mergebot.core.breakage import BROKEN_LABEL, BreakageNote, Finding
from mergebot.core.stack import Commit
from mergebot.errors import Unavailable
from mergebot.flows.context import Reader
from mergebot.flows.evidence import gather
from mergebot.flows.trunk import flakes, plan, probes, replies
from mergebot.flows.trunk.breakages import Breakage
from mergebot.flows.trunk.flakes import FlakyTest
from mergebot.flows.trunk.observe import Observation
from mergebot.flows.trunk.results import JobHistory, ResultState, TrunkHistory
from mergebot.flows.trunk.shown import Broken, Suspect
from mergebot.git import history, ledger
from mergebot.github import activity, heads, issues
from mergebot.github.issues import BotIssue

_REVERTS_WITHIN = 150  # commits
_CLOSED_ISSUES = 20  # the latest, in case a person closed one whose breakage lasts


@dataclass(frozen=True)
class Health:
    tip: str
    breakages: Sequence[Broken]  # oldest first
    flaky: Sequence[FlakyTest]
    has_results: bool  # without any, no breakage does not mean green


def read(ctx: Reader) -> Health:
    """Shows what the planner would follow up, whatever `trunk.on_break` says."""
    known = breakage_issues(ctx)
    observed = Observation(ctx, notes_of(known), with_running=True)
    if lacking := observed.histories.lacking_a_log:
        raise Unavailable(f"GitHub has not given me the log of {min(lacking)}. Try again in a minute.")
    probed = [branch.sha for branch in probes.existing(ctx)] if observed.trunk.jobs else []
    groups = plan.plan(observed.trunk, ctx.settings.trunk, probed, notes_of(known)).found
    described = describe(ctx, observed.trunk, groups, known)
    return Health(ctx.overview.tip, described, flakes.with_the_uncounted(ctx, observed), observed.listing.has_results)


def breakage_issues(ctx: Reader) -> list[BotIssue]:
    """Lists the issues of breakages that the bot has not seen the end of."""

    def closed() -> list[BotIssue]:
        return ctx.remember("closed breakages", lambda: issues.labelled(ctx.api, BROKEN_LABEL, False, _CLOSED_ISSUES))

    ctx.read_ahead(lambda: gather.open_breakages(ctx), closed)
    every = [*gather.open_breakages(ctx), *closed()]
    return sorted(filter(_lasts, every), key=lambda issue: issue.number)


def _lasts(issue: BotIssue) -> bool:
    note = issue.record.breakage
    return not note.is_over if note else issue.is_open and issue.title.startswith(replies.TITLE)


def notes_of(known: Sequence[BotIssue]) -> list[BreakageNote]:
    """A finding counts only as the bot wrote it."""
    return [
        note if issue.is_unedited else note.model_copy(update={"finding": Finding.SEARCHING})
        for issue in known
        if (note := issue.record.breakage)
    ]


def describe(
    ctx: Reader,
    trunk: TrunkHistory,
    groups: Sequence[Sequence[Breakage]],
    known: Sequence[BotIssue],
    with_suspects: Callable[[Sequence[Breakage]], bool] = lambda group: True,
) -> list[Broken]:
    """Gives each group of jobs that fail alike its suspects' pull requests, and its issue."""
    shas = [sha for group in groups if with_suspects(group) for sha in group[0].suspects]
    suspects = _suspects(ctx, shas) if shas else {}
    histories = {job_history.job: job_history for job_history in trunk.jobs}
    unclaimed, found = list(known), []
    for group in groups:
        first, job_history = group[0], histories[group[0].job]
        broken = Broken(
            breakage=first,
            others=group[1:],
            history=job_history,
            suspects=[suspects[sha] for sha in first.suspects if sha in suspects],
            is_hidden=_newest_result(trunk, job_history) != first.newest,
            issue_number=None,
            issue_url=None,
        )
        if issue := next((issue for issue in unclaimed if _is_about(issue, broken)), None):
            unclaimed.remove(issue)
            broken = replace(broken, issue_number=issue.number, issue_url=issue.url)
        found.append(broken)
    return found


def _is_about(issue: BotIssue, broken: Broken) -> bool:
    note, group = issue.record.breakage, [broken.breakage, *broken.others]
    if note is None:
        return issue.title == replies.breakage_title(broken)
    if not any(note.has_any_of(breakage.signatures) for breakage in group):
        return False
    is_same_job = any(breakage.job.name in note.jobs for breakage in group)
    # While the search goes on, a flake among the results can move the suspects.
    return group[0].may_be_from(note.suspects) or (is_same_job and note.finding is Finding.SEARCHING)


def _newest_result(trunk: TrunkHistory, job_history: JobHistory) -> str | None:
    done = (sha for sha in trunk.commits if any(it.state is ResultState.DONE for it in job_history.on(sha)))
    return next(done, None)


def _suspects(ctx: Reader, shas: Sequence[str]) -> Mapping[str, Suspect]:
    tip = ctx.overview.tip
    ctx.clone.fetch(trunk=tip)
    there = ctx.clone.fetch_surviving(shas)
    history.load(ctx.clone, there)
    commits = [history.commit(ctx.clone, sha) for sha in dict.fromkeys(there)]
    ctx.recognise(commit.message for commit in commits)
    numbers = {commit.sha: _pull_of(ctx, commit) for commit in commits}
    # "Rebase and merge" leaves no number in a commit.
    unnumbered = heads.closed_pulls_with(ctx.api, [sha for sha, number in numbers.items() if number is None])
    numbers |= {sha: pulls[0] for sha, pulls in unnumbered.items() if len(pulls) == 1}
    briefs = {brief.number: brief for brief in activity.briefs(ctx.api, sorted(set(filter(None, numbers.values()))))}
    reverts = ledger.Reverts(history.log(ctx.clone, "--first-parent", f"--max-count={_REVERTS_WITHIN}", tip)[::-1])
    found = {}
    for commit in commits:
        brief = briefs.get(numbers[commit.sha] or 0)
        author = brief.author if brief else commit.author.name
        found[commit.sha] = Suspect(commit, brief.number if brief else None, author, reverts.of(commit))
    return found


def _pull_of(ctx: Reader, commit: Commit) -> int | None:
    by_button = message.numbered_in_subject(commit.message) if message.is_from_button(commit) else []
    return next(iter(message.landed_by(commit, ctx.repo) or by_button), None)
