"""What becomes of a confirmed culprit: it is reverted if the settings and the safeguards allow, and it is told."""

import logging
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial

from mergebot.core import message, provenance, record
from mergebot.core.breakage import NO_AUTOREVERT_LABEL
from mergebot.core.model import Pull, State
from mergebot.core.provenance import Cause, LandedCommits
from mergebot.core.record import Record
from mergebot.core.stack import Commit, Landing
from mergebot.errors import Unavailable
from mergebot.flows.context import Reader, Writer
from mergebot.flows.revert import command as revert_command
from mergebot.flows.stacks import landed_commits, relands
from mergebot.flows.stacks.landed_commits import CommandFailed
from mergebot.flows.trunk import replies
from mergebot.flows.trunk.shown import Broken, Suspect
from mergebot.github import activity, heads, writes
from mergebot.github.issues import BotIssue
from mergebot.replies.body import body
from mergebot.triage.baselines import whole_jobs

log = logging.getLogger(__name__)


def deal_with(ctx: Writer, broken: Broken, culprit: Suspect, issue: BotIssue | None, should_revert: bool) -> str:
    """Gives the outcome in words, for the issue. It may be killed and run again."""
    found = _landing_of(ctx, culprit)
    if found is None:
        return replies.no_pull_request(culprit)
    pull, landing = found
    classification = classify(ctx, broken, pull, culprit.commit)
    asked_in = provenance.asked_in(landing.revert.message) if landing.revert else None
    line = replies.revert_line(broken, classification, ctx.handle)
    tell = partial(_tell, ctx, broken, pull.number, issue.url if issue else None)
    if landing.revert and not (issue and asked_in == issue.url):
        outcome = replies.reverted_already(landing.revert.sha, ctx.repo)
    elif issue and (landing.revert or (should_revert and issue.is_open)):
        cause = Cause(ctx.me, ctx.now(), issue.url, replies.reason(broken), classification)
        try:
            _revert(ctx, broken, pull, cause, partial(tell, replies.REVERTING))
            outcome = replies.REVERTED
        except CommandFailed as why:
            outcome = replies.not_reverted(str(why), pull.number, line)
    elif should_revert and not issue:
        outcome = replies.not_reverted(replies.NEEDS_AN_ISSUE, pull.number, line)
    else:
        outcome = replies.to_revert(pull.number, line)
    tell(outcome)
    return outcome


def _tell(ctx: Writer, broken: Broken, number: int, issue_url: str | None, outcome: str) -> None:
    """A landing gets one comment. If that announces a revert, it is edited to say what came of it."""
    pull, sha = ctx.pull(number), broken.suspects[0].commit.sha
    text, blamed = replies.broke_trunk(broken, pull, issue_url, outcome, ctx.repo), Record(kind="blamed", commit=sha)
    told = next((comment for comment, found in record.records(pull, "blamed") if found.commit == sha), None)
    if told is None:
        log.info("#%d broke trunk", number)
        ctx.post(pull, text, blamed)
    elif record.text_of(told.body).rstrip().endswith(replies.REVERTING) and outcome != replies.REVERTING:
        ctx.send(writes.edit(pull, told, body(text, blamed)))


def _landing_of(ctx: Reader, culprit: Suspect) -> tuple[Pull, Landing] | None:
    """Any commit can name a pull request, so trunk's record of landings must bear that out."""
    sha = culprit.commit.sha
    numbers = [culprit.pull] if culprit.pull else heads.closed_pulls_with(ctx.api, [sha])[sha]
    for pull in ctx.threads(numbers):
        if isinstance(pull, Pull):
            for landing in ctx.landed_on(ctx.overview.tip, [pull])[pull.number]:
                if sha in _commits_of(ctx, landing):
                    return pull, landing
    return None


def _commits_of(ctx: Reader, landing: Landing) -> Sequence[str]:
    try:
        return landed_commits.commits_of_landing(ctx, landing).shas
    except CommandFailed:
        return [landing.commit.sha]


def _revert(ctx: Writer, broken: Broken, pull: Pull, cause: Cause, announce: Callable[[], None]) -> None:
    """Raises CommandFailed with the reason why not."""

    def vet(trunk: str, top_first: Sequence[LandedCommits]) -> None:
        if broken.is_hidden:
            raise CommandFailed(replies.MAY_BE_MENDED)
        if broken.failed_before:
            raise CommandFailed(replies.FAILED_BEFORE)
        for landed_change in top_first:
            _vet_one(ctx, landed_change)
        if _reverts_today(ctx) >= ctx.settings.trunk.max_reverts:
            raise CommandFailed(replies.too_many_reverts(ctx.settings.trunk.max_reverts))
        announce()  # before the push: a run that is killed after it may next find trunk green

    if not revert_command.attempt(ctx, pull.number, cause, vet):
        raise Unavailable(f"Trunk moved under the revert of #{pull.number}. The next run decides again.")


def _vet_one(ctx: Reader, landed_change: LandedCommits) -> None:
    pull, tip = landed_change.pull, ctx.overview.tip
    if pull.has_label(NO_AUTOREVERT_LABEL):
        raise CommandFailed(replies.has_the_label(pull.number))
    if message.says_it_reverts(landed_change.landing.commit):
        raise CommandFailed(replies.is_a_revert(pull.number))
    earlier = [*ctx.landed_on(tip, [pull])[pull.number], *relands.earlier_landings(ctx, pull, tip)]
    if any(landing.revert and provenance.is_automatic(landing.revert.message) for landing in earlier):
        raise CommandFailed(replies.reverted_before(pull.number))


def _reverts_today(ctx: Reader) -> int:
    """A stack that is reverted in one push counts once."""
    since = ctx.now() - timedelta(days=1)
    commits = activity.trunk_commits(ctx.api, ctx.overview.default_branch, since)
    messages = [commit.message for commit in commits if commit.at >= since]
    return len({provenance.asked_in(text) for text in messages if provenance.is_automatic(text)})


def classify(ctx: Reader, broken: Broken, pull: Pull, commit: Commit) -> str:
    """Chooses a revert's class by what the job showed on the pull request."""
    states = {
        job.state
        for run in ctx.runs([pull.head])[0]
        for job, whole in zip(run.jobs, whole_jobs(run).values(), strict=True)
        if whole.name == broken.breakage.job.name
    }
    if states - {State.PASSED, State.SKIPPED}:
        return "ignoredsignal" if message.was_overridden(commit.message) else "weird"
    return "landrace" if State.PASSED in states else "nosignal"
