"""One evaluation: reads GitHub and git into a snapshot, and decides. It writes nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from mergebot import gate
from mergebot.core import record
from mergebot.core.commands.grammar import Merge
from mergebot.core.decision import Blocker, Decision
from mergebot.core.model import Pull
from mergebot.core.request import Request
from mergebot.core.stack import Change, Landing, Stack
from mergebot.core.text import code
from mergebot.flows.commits import signing
from mergebot.flows.commits.build import build_stack, message_for, squashes_alike
from mergebot.flows.commits.protection import signature_blocker
from mergebot.flows.context import Reader
from mergebot.flows.evaluate import expected_ci, listed_authors, policy
from mergebot.flows.evidence import gather, kept, workflow_files
from mergebot.flows.evidence.gather import Subject, judge
from mergebot.flows.stacks import push_history
from mergebot.flows.stacks.discover import discover
from mergebot.gate import basics, candidate, stale
from mergebot.gate.approvals import needs_same_change
from mergebot.gate.protection import commit_patterns
from mergebot.gate.snapshot import Snapshot
from mergebot.git import build
from mergebot.github import branches

_ALWAYS = datetime.min.replace(tzinfo=UTC)


def evaluate(ctx: Reader, pull: Pull, request: Request | None = None, options: Merge | None = None) -> Decision:
    """Without a request this is a dry run: of `options`, or of a plain merge."""
    return decide(ctx, pull, discover(ctx, pull), request, options)


def decide(
    ctx: Reader, pull: Pull, found: Stack | Landing | Blocker, request: Request | None, options: Merge | None = None
) -> Decision:
    if isinstance(found, Landing):
        return Decision(pull, landing=found, blockers=(Blocker(pull.number, f"It has landed as {found.commit.sha}."),))
    if ctx.settings_error:
        remedy = f"Correct the file on {code(ctx.overview.default_branch)}. Nothing merges until then."
        problem = Blocker(None, "The settings have a mistake.", remedy, details=tuple(ctx.settings_error.problems))
        return Decision(pull, blockers=(problem,))
    if isinstance(found, Blocker):
        return Decision(pull, blockers=(found,))
    snapshot = read_snapshot(ctx, found, request, options)
    squash = _may_squash(ctx, snapshot)
    messages = {change.pull.number: message_for(change, snapshot, squash) for change in found.changes}
    decision = Decision(
        pull,
        found,
        (*gate.blockers(snapshot), *_unfit_commits(ctx, snapshot, messages)),
        snapshot.jobs,
        queued=snapshot.tests_candidate,
        candidate=candidate.needs_of(snapshot),
        notes=tuple(policy.notes(ctx, pull)),
    )
    # GitHub signs its own squash commit. A faulty key still stops that, since the commit is built here first.
    unsigned = signature_blocker(ctx, found.trunk) if not squash or signing.problem(ctx) else None
    built = unsigned or build_stack(ctx, found, messages, found.tip)
    if isinstance(built, Blocker):
        return replace(decision, blockers=(*decision.blockers, built))
    return replace(decision, built=built, squash=squash and built[0].commit is not None)


def _unfit_commits(ctx: Reader, snapshot: Snapshot, messages: Mapping[int, str]) -> Iterator[Blocker]:
    committer = [] if ctx.api.observer else [signing.committer(ctx).email]
    for change in snapshot.stack.changes:
        number = change.pull.number
        yield from commit_patterns(snapshot, number, messages[number], [change.commits[0].author.email], committer)


def read_snapshot(ctx: Reader, stack: Stack, request: Request | None, options: Merge | None = None) -> Snapshot:
    people = [login for pull in stack.pulls for login in (pull.author, *(review.author for review in pull.reviews))]
    ctx.read_ahead(lambda: ctx.runs([pull.head for pull in stack.pulls]), lambda: ctx.roles(people))
    kept.recall(ctx, (found for pull in stack.pulls for _, found in record.records(pull, "status")))
    snapshot = Snapshot(
        repo=ctx.repo,
        now=ctx.now(),
        settings=ctx.settings,
        handle=ctx.handle,
        stack=stack,
        options=request.options if request else options or Merge(),
        request=request,
        roles=ctx.roles([*people, request.issued.by] if request else people),
        runs={pull.number: expected_ci.runs_that_count(ctx, pull) for pull in stack.pulls},
    )
    snapshot = replace(policy.read(ctx, snapshot), by_listed_authors=listed_authors.untouched(ctx, stack))
    always = snapshot.protection.last_push_approval
    strict = [change for change in stack.changes if always or needs_same_change(change, snapshot)]
    same_change = frozenset(review for change in strict for review in push_history.reviews_of_this_change(ctx, change))
    snapshot = replace(snapshot, same_change=same_change)
    if snapshot.forced:
        return snapshot
    if any(basics.lacks_label(change, snapshot) for change in stack.changes):
        snapshot = replace(snapshot, categories=_categories(ctx, request))
    pairs = [(change.base, change.head) for change in stack.changes]
    build.prefetch(ctx.clone, pairs, stack.tip, workflow_files.blobs_at(ctx, stack.tip).values())  # in one exchange
    subjects = [_subject(ctx, change, snapshot) for change in stack.changes]
    gather.read_ahead(ctx, subjects)
    jobs = [each for subject in subjects for each in judge(ctx, subject, request)]
    snapshot = replace(snapshot, jobs=tuple(jobs))
    return replace(
        snapshot, ci=expected_ci.read(ctx, stack, snapshot), landed_branches=expected_ci.landed_bases(ctx, stack)
    )


def _categories(ctx: Reader, request: Request | None) -> tuple[str, ...]:
    """Labels beyond the first hundred cost requests, which only the answer to a command is worth."""
    if ctx.overview.has_more_labels and (request is None or request.recorded_at):
        return ()
    return tuple(sorted(filter(ctx.settings.release_notes.is_category, ctx.label_names())))


def _subject(ctx: Reader, change: Change, snapshot: Snapshot) -> Subject:
    stack, pull = snapshot.stack, change.pull
    based_at = max((event.at for event in stale.new_bases(change)), default=_ALWAYS)
    return Subject(
        pull=pull.number,
        runs=snapshot.runs[pull.number],
        trunk=stack.trunk,
        tip=stack.tip,
        merge_base=change.merge_base,
        changes=[each for each in stack.changes if each.pull.number in (*change.below, pull.number)],
        workflows=workflow_files.at(ctx, stack.tip),
        occasion=expected_ci.occasion_of(ctx, change),
        against_trunk_since=based_at if pull.base_branch == stack.trunk else None,
    )


def _may_squash(ctx: Reader, snapshot: Snapshot) -> bool:
    stack, pull = snapshot.stack, snapshot.stack.top.pull
    protection, queued = snapshot.protection, ctx.settings.queue.always and not snapshot.forced
    # GitHub would choose the emails of its squash commit, so they could not be checked first.
    allowed = "squash" in protection.merge_methods and all(each.part == "message" for each in protection.patterns)
    if queued or not allowed or pull.base_branch != stack.trunk:
        return False
    if not may_be_squashed(ctx, pull) or not squashes_alike(ctx, stack):
        return False
    return pull.from_fork or not has_pulls_onto(ctx, pull.head_branch)


def may_be_squashed(ctx: Reader, pull: Pull) -> bool:
    """Says whether it is an ordinary pull request against a trunk, in a repository that lands those by squash."""
    is_wanted = ctx.settings.landing.method == "auto" and ctx.overview.can_squash
    return is_wanted and ctx.is_trunk(pull.base_branch) and not pull.head_branch.startswith("gh/")


def has_pulls_onto(ctx: Reader, branch: str) -> bool:
    return ctx.remember(("pulls onto", branch), lambda: branches.has_pulls_onto(ctx.api, branch))
