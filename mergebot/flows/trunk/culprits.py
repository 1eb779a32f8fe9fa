"""What becomes of a confirmed culprit: it is reverted if the settings and the safeguards allow, and it is told."""

import logging
from collections.abc import Sequence
from datetime import timedelta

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
from mergebot.github import activity, heads
from mergebot.triage.baselines import whole_jobs

log = logging.getLogger(__name__)


def deal_with(ctx: Writer, broken: Broken, culprit: Suspect, issue_url: str, should_revert: bool) -> str:
    """Gives the outcome in words, for the issue. It may be killed and run again."""
    found = _landing_of(ctx, culprit)
    if found is None:
        return replies.no_pull_request(culprit)
    pull, landing = found
    classification = classify(ctx, broken, pull, culprit.commit)
    asked_in = provenance.asked_in(landing.revert.message) if landing.revert else None
    line = replies.revert_line(broken, classification, ctx.handle)
    if landing.revert and asked_in != issue_url:
        outcome = replies.reverted_already(landing.revert.sha, ctx.repo)
    elif not should_revert and not landing.revert:
        outcome = replies.to_revert(pull.number, line)
    else:
        cause = Cause(ctx.me, ctx.now(), issue_url, replies.reason(broken), classification)
        try:
            _revert(ctx, broken, pull, cause)
            outcome = replies.REVERTED
        except CommandFailed as why:
            outcome = replies.not_reverted(str(why), pull.number, line)
    pull = ctx.pull(pull.number)
    if all(told.commit != culprit.commit.sha for _, told in record.records(pull, "blamed")):
        log.info("#%d broke trunk", pull.number)
        text = replies.broke_trunk(broken, pull, issue_url, outcome, ctx.repo)
        ctx.post(pull, text, Record(kind="blamed", commit=culprit.commit.sha))
    return outcome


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


def _revert(ctx: Writer, broken: Broken, pull: Pull, cause: Cause) -> None:
    """Raises CommandFailed with the reason why not."""

    def vet(trunk: str, top_first: Sequence[LandedCommits]) -> None:
        if broken.is_hidden:
            raise CommandFailed(replies.MAY_BE_MENDED)
        for landed_change in top_first:
            _vet_one(ctx, landed_change)
        if _reverts_today(ctx) >= ctx.settings.trunk.max_reverts:
            raise CommandFailed(replies.too_many_reverts(ctx.settings.trunk.max_reverts))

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
