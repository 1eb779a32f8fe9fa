"""One evaluation: reads GitHub and git into a snapshot, and decides. It writes nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from mergebot.core import gate, workflows
from mergebot.core.decision import Blocker, Decision
from mergebot.core.gate.approvals import needs_same_change
from mergebot.core.gate.checks import stand_ins
from mergebot.core.gate.mandatory import owed
from mergebot.core.gate.protection import commit_patterns
from mergebot.core.grammar import Merge
from mergebot.core.model import Pull
from mergebot.core.request import Request
from mergebot.core.runs import current
from mergebot.core.snapshot import Snapshot
from mergebot.core.stack import Kind, Landing, Stack
from mergebot.core.text import code
from mergebot.flows import commits, heads, policy, signing, stacks, triage
from mergebot.flows.context import Context
from mergebot.flows.protection import signature_blocker
from mergebot.git import build, history
from mergebot.github import branches


def evaluate(ctx: Context, pull: Pull, request: Request | None = None, options: Merge | None = None) -> Decision:
    """Without a request this is a dry run: of `options`, or of a plain merge."""
    return decide(ctx, pull, stacks.discover(ctx, pull), request, options)


def decide(
    ctx: Context, pull: Pull, found: Stack | Landing | Blocker, request: Request | None, options: Merge | None = None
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
    messages = {change.pull.number: commits.message_for(change, snapshot, squash) for change in found.changes}
    decision = Decision(
        pull,
        found,
        (*gate.blockers(snapshot), *_unfit_commits(ctx, snapshot, messages)),
        snapshot.jobs,
        queued=snapshot.tests_candidate,
        notes=tuple(policy.notes(ctx, pull)),
        owed=tuple(dict.fromkeys(each for change in found.changes for each in owed(change, snapshot))),
        stand_ins=tuple(sorted({each.path for change in found.changes for each in stand_ins(change, snapshot)})),
    )
    # GitHub signs its own squash commit. A faulty key still stops that, since the commit is built here first.
    unsigned = signature_blocker(ctx, found.trunk) if not squash or signing.problem(ctx) else None
    built = unsigned or commits.build_stack(ctx, found, messages, found.tip)
    if isinstance(built, Blocker):
        return replace(decision, blockers=(*decision.blockers, built))
    return replace(decision, built=built, squash=squash and built[0].commit is not None)


def _unfit_commits(ctx: Context, snapshot: Snapshot, messages: Mapping[int, str]) -> Iterator[Blocker]:
    committer = [] if ctx.api.observer else [signing.committer(ctx).email]
    for change in snapshot.stack.changes:
        number = change.pull.number
        yield from commit_patterns(snapshot, number, messages[number], [change.commits[0].author.email], committer)


def read_snapshot(ctx: Context, stack: Stack, request: Request | None, options: Merge | None = None) -> Snapshot:
    people = [login for pull in stack.pulls for login in (pull.author, *(review.author for review in pull.reviews))]
    every_run = ctx.runs([pull.head for pull in stack.pulls])
    snapshot = Snapshot(
        repo=ctx.repo,
        now=ctx.now(),
        settings=ctx.settings,
        handle=ctx.handle,
        stack=stack,
        options=request.options if request else options or Merge(),
        request=request,
        roles=ctx.roles([*people, request.said.by] if request else people),
        runs={pull.number: current(runs, ctx.own) for pull, runs in zip(stack.pulls, every_run, strict=True)},
    )
    snapshot = policy.read(ctx, snapshot)
    always = snapshot.protection.last_push_approval
    strict = [change for change in stack.changes if always or needs_same_change(change, snapshot)]
    same_change = frozenset(review for change in strict for review in heads.reviews_of_this_change(ctx, change))
    if snapshot.forced:
        return replace(snapshot, same_change=same_change)
    subjects = [
        triage.Subject(change.pull.number, snapshot.runs[change.pull.number], change.merge_base, stack.changes[: n + 1])
        for n, change in enumerate(stack.changes)
    ]
    jobs = tuple(each for subject in subjects for each in triage.judge(ctx, subject, stack.tip, request))
    return replace(snapshot, same_change=same_change, jobs=jobs, workflows=_workflows(ctx, stack))


def _workflows(ctx: Context, stack: Stack) -> tuple[workflows.Workflow, ...]:
    if all(pull.base_branch == stack.trunk for pull in stack.pulls):
        return ()
    files = history.files_in(ctx.clone, stack.tip, workflows.FOLDER)
    build.prefetch(ctx.clone, [(change.base, change.head) for change in stack.changes], stack.tip, files.values())
    texts = history.texts(ctx.clone, list(files.values()))
    parsed = [workflows.parse(path, text) for path, text in zip(files, texts, strict=True)]
    return tuple(each for each in parsed if each and each.path != ctx.own.workflow)


def _may_squash(ctx: Context, snapshot: Snapshot) -> bool:
    stack, pull = snapshot.stack, snapshot.stack.top.pull
    protection, queued = snapshot.protection, ctx.settings.queue.always and not snapshot.forced
    # GitHub would choose the emails of its squash commit, so they could not be checked first.
    allowed = "squash" in protection.merge_methods and all(each.part == "message" for each in protection.patterns)
    wanted = ctx.settings.landing.method == "auto" and ctx.overview.can_squash and allowed and not queued
    if (
        not wanted
        or stack.kind is Kind.GHSTACK
        or pull.base_branch != stack.trunk
        or pull.head_branch.startswith("gh/")
    ):
        return False
    return pull.from_fork or not branches.has_pulls_onto(ctx.api, pull.head_branch)
