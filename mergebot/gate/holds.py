"""Freezes, linked internal reviews, the CI that a merge starts, and undeclared submodule changes."""

from collections.abc import Iterator

from mergebot.core import description
from mergebot.core.decision import Blocker, Effect, Kind
from mergebot.core.model import State
from mergebot.core.runs import listed
from mergebot.core.stack import Change
from mergebot.core.text import code, codes, link
from mergebot.gate import approvals, links, registry
from mergebot.gate.snapshot import Snapshot


@registry.rule(unless_forced=True)
def not_frozen(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    for freeze in snapshot.freezes:
        if freeze.end is None:
            reason = f"Merges are frozen by #{freeze.number}, {code(freeze.title)}."
            yield Blocker(None, reason, "They go on when it is closed.", effect=Effect.HOLD)


@registry.rule(unless_forced=False)
def internal_review_passed(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    check, number = snapshot.settings.codev.check, change.pull.number
    if check is None or not links.has_internal_review(change.pull.body):
        return
    jobs = [job for run in snapshot.runs[number] for job in run.jobs if listed(job, [check])]
    for job in jobs:
        if job.state not in (State.PASSED, State.PENDING):
            reason = f"It is linked to an internal review, and {link(code(job.name), job.url)} did not pass."
            yield Blocker(number, reason, "Land it from the internal side, or bring the two in step.", "codev.check")
    if not jobs or any(job.state is State.PENDING for job in jobs):
        reason = f"It is linked to an internal review. Waiting for {code(check)}."
        yield Blocker(number, reason, setting="codev.check", effect=Effect.WAIT)


@registry.rule(unless_forced=True)
def merge_ci_reported(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    """Only for the commanded pull request, whose head holds the whole stack."""
    if change is not snapshot.stack.top:
        return
    number, request = change.pull.number, snapshot.request
    jobs = [job for run in snapshot.runs[number] for job in run.jobs]
    for label, globs in snapshot.settings.ciflow.on_merge.items():
        if not (missing := [glob for glob in globs if not any(listed(job, [glob]) for job in jobs)]):
            continue
        if request and not snapshot.asked_by_writer and not approvals.from_writers(change, snapshot):
            reason = f"It needs the CI of {code(label)}, which only a writer can set off."
            yield Blocker(
                number, reason, "Ask one to approve it, or to add the label.", "ciflow.on_merge", kind=Kind.APPROVAL
            )
        else:
            reason = f"A merge adds the label {code(label)} and waits for {codes(missing)}."
            yield Blocker(number, reason, setting="ciflow.on_merge", effect=Effect.WAIT)


@registry.rule(unless_forced=True)
def submodules_declared(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    """`git commit -a` after a pull rolls a submodule back, in one line that reviewers miss."""
    pull = change.pull
    if change.submodules:
        said = " ".join([pull.title, description.visible(pull.body), *pull.labels]).casefold()
        if "submodule" not in said:
            reason = f"It changes the submodule {codes(change.submodules)} without saying so."
            remedy = 'If that is meant, put "submodule" in its title, its description or a label. If not, undo it.'
            yield Blocker(pull.number, reason, remedy)
