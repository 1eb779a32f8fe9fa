"""Trunk's rulesets and protection. GitHub applies them neither to the bot's push nor to a stack's upper parts."""

from collections.abc import Iterator, Sequence

from mergebot.core.decision import Blocker, Effect, JobVerdict, Kind, Verdict
from mergebot.core.model import Job, Role, State, is_bot
from mergebot.core.protection import RequiredCheck
from mergebot.core.request import same_person
from mergebot.core.runs import listed, without_leg
from mergebot.core.stack import Change
from mergebot.core.text import code, codes, count, link
from mergebot.gate import approvals, candidate, registry
from mergebot.gate.snapshot import Snapshot

SETTING = "branch protection"


@registry.rule(unless_forced=False)
def can_be_honoured(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    protection, trunk = snapshot.protection, code(snapshot.stack.trunk)
    if protection.unreadable:
        reason = f"{trunk} has classic branch protection, and I may not read it."
        yield Blocker(None, reason, "Give the App the permission Administration: read, or use rulesets.", SETTING)
    if protection.unsupported:
        reason = f"{trunk} has a rule that I cannot honour and would push past: {codes(protection.unsupported)}."
        yield Blocker(None, reason, "Merge through GitHub, or have an admin remove the rule.", SETTING)
    methods = protection.merge_methods
    if "squash" not in methods and not ("rebase" in methods and len(change.commits) == 1):
        reason = f"I land it as one commit, and {trunk} allows only the merge method {codes(sorted(methods))}."
        yield Blocker(change.pull.number, reason, "Merge through GitHub, or have an admin allow `squash`.", SETTING)


@registry.rule(unless_forced=False)
def reviewed(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    protection, number, trunk = snapshot.protection, change.pull.number, code(snapshot.stack.trunk)
    given = approvals.from_writers(change, snapshot)
    by_copilot = is_bot(change.pull.author) and change.pull.author.lower().startswith("copilot")
    needed = protection.approvals and protection.approvals + (protection.one_more_for_copilot and by_copilot)
    if len(given) < needed:
        reason = f"{trunk} requires {count(needed, 'approval')} from writers, and it has {len(given)}."
        details = tuple(approvals.void(change, snapshot))
        yield Blocker(number, reason, "Ask for a review.", SETTING, details=details, kind=Kind.APPROVAL)
    if protection.last_push_approval:
        pusher = snapshot.last_pushers.get(number)
        if pusher is None:
            reason = f"{trunk} requires approval by someone other than who pushed last, and I cannot see who that was."
            remedy = "If the push is new, ask again. If it is in a private fork, merge through GitHub."
            yield Blocker(number, reason, remedy, SETTING)
        elif not any(each.id in snapshot.same_change and not same_person(each.author, pusher) for each in given):
            reason = f"{trunk} requires that a writer other than {code(pusher)} approves the latest push."
            yield Blocker(number, reason, "Ask for a review.", SETTING, kind=Kind.APPROVAL)
    if left := snapshot.unresolved.get(number):
        reason = f"It has {count(left, 'unresolved conversation')}, and {trunk} allows none."
        yield Blocker(number, reason, "Resolve each.", SETTING, kind=Kind.CONVERSATION)


@registry.rule(unless_forced=False)
def required_checks(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    if snapshot.forced and _may_override(snapshot):
        return
    verdicts = {each.job.id: each for each in snapshot.jobs_of(change)}
    absent = []
    for check in snapshot.protection.checks:
        jobs = [
            job
            for run in snapshot.runs[change.pull.number]
            for job in run.jobs
            if check.is_met_by(run, job, snapshot.status_apps.get(job.id))
        ]
        if snapshot.forced:
            if not jobs or any(job.state not in (State.PASSED, State.SKIPPED) for job in jobs):
                yield _needs_maintainer(change, snapshot, check.name)
        elif not jobs:
            absent.append(check)
        else:
            yield from (each for job in jobs for each in _result(job, verdicts.get(job.id), change, snapshot))
    yield from _absent(absent, change, snapshot)


def _may_override(snapshot: Snapshot) -> bool:
    return snapshot.request is None or snapshot.role(snapshot.request.issued.by) >= Role.MAINTAIN


def _needs_maintainer(change: Change, snapshot: Snapshot, name: str) -> Blocker:
    reason = f"{code(snapshot.stack.trunk)} requires {code(name)}, and skipping it takes the maintain role."
    return Blocker(change.pull.number, reason, "Get it to pass, or ask a maintainer to give the command.", SETTING)


def _absent(checks: Sequence[RequiredCheck], change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    number = change.pull.number
    names: dict[str, list[str]] = {}
    for check in checks:
        if not _left_to_the_candidate(check, change, snapshot):
            other = any(check.names(job) for run in snapshot.runs[number] for job in run.jobs)
            how = "reported, but not from the App that the rule names" if other else "not reported yet"
            names.setdefault(how, []).append(check.name)
    for how, alike in names.items():
        reason = f"{code(snapshot.stack.trunk)} requires {codes(alike)}, which {'have' if alike[1:] else 'has'} {how}."
        yield Blocker(number, reason, "If it is not coming, start it.", SETTING, Effect.WAIT)


def _left_to_the_candidate(check: RequiredCheck, change: Change, snapshot: Snapshot) -> bool:
    """Only if Actions may report it, and its failure would stop the candidate."""
    set_aside = [*snapshot.settings.checks.ignored, *snapshot.settings.checks.unstable]
    return check.app_id in (None, snapshot.actions_app) and any(
        without_leg(check.name) == name and not listed(Job("", check.name, State.PENDING, workflow), set_aside)
        for workflow, name in candidate.deferred_jobs(change, snapshot)
    )


def _result(job: Job, judged: JobVerdict | None, change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    """Triage may excuse a required job. But a writer can have a job ignored or unstable, so those do not pass it."""
    verdict = judged and judged.verdict
    needed = f"{code(snapshot.stack.trunk)} requires {link(code(job.name), job.url)}"
    set_aside, bad = verdict in (None, Verdict.UNSTABLE), job.state not in (State.PASSED, State.SKIPPED, State.PENDING)
    asked = snapshot.request is not None and snapshot.request.waives(change.pull.number, job)
    if verdict is Verdict.WAIVED or (set_aside and bad and asked):
        if not _may_override(snapshot):
            yield _needs_maintainer(change, snapshot, job.name)
    elif judged and judged.skipped_for_a_failure:
        reason = f"{needed}, which was skipped in a run where another job failed."
        yield Blocker(change.pull.number, reason, "Rebase once trunk passes that job.", SETTING)
    elif set_aside and job.state is State.PENDING:
        yield Blocker(change.pull.number, f"{needed}, which is running.", "", SETTING, Effect.WAIT)
    elif set_aside and bad:
        reason = f"{needed}, so it must pass though it is {'unstable' if judged else 'ignored'}."
        yield Blocker(change.pull.number, reason, "Get it to pass, or ask a maintainer to use `-i`.", SETTING)


@registry.rule(unless_forced=False)
def up_to_date(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    """A candidate is tested on trunk's tip, which is what the rule is after."""
    behind = snapshot.protection.up_to_date and change.merge_base != snapshot.stack.tip
    if behind and not snapshot.tests_candidate and not (snapshot.forced and _may_override(snapshot)):
        rebase, land_checks = (
            code(f"@{snapshot.handle} merge {flag}") for flag in (f"-r {snapshot.stack.trunk}", "-l")
        )
        reason = f"It is behind {code(snapshot.stack.trunk)}, which requires checks on an up-to-date branch."
        yield Blocker(change.pull.number, reason, f"Comment {rebase} or {land_checks}.", SETTING)


def commit_patterns(
    snapshot: Snapshot, pull: int, message: str, author: Sequence[str], committer: Sequence[str]
) -> Iterator[Blocker]:
    """Not a rule of the gate, since the message depends on the gate's result. `author` and `committer` are emails."""
    texts = {"message": [message.rstrip("\n")], "author's email": author, "committer's email": committer}
    for rule in snapshot.protection.patterns:
        if not all(map(rule.allows, texts[rule.part])):
            test = f"{'must not match' if rule.negate else 'must match'} {code(f'{rule.operator}: {rule.pattern}')}"
            remedies = {
                "message": "Edit the title or the description.",
                "author's email": "Commit with another address.",
                "committer's email": "Whoever runs the bot can set `MERGEBOT_COMMITTER`.",
            }
            reason = f"On {code(snapshot.stack.trunk)}, a commit's {rule.part} {test}."
            yield Blocker(pull, reason, remedies[rule.part], SETTING)
