"""What the bot says about candidates and the queue."""

from collections.abc import Sequence
from dataclasses import replace

from mergebot.core.decision import Blocker, Effect
from mergebot.core.model import Repo
from mergebot.core.text import code, codes, link
from mergebot.flows.queue.plan import CandidateState, Held
from mergebot.replies.common import commit_link

STATES = {
    CandidateState.PENDING: "is being tested",
    CandidateState.PASSED: "has passed",
    CandidateState.FAILED: "has failed, and I am finding out which request caused that",
    CandidateState.TIMED_OUT: "has timed out, and I am finding out which request caused that",
}
TRUNK_IS_RED = "waits for trunk to be fixed, since trunk's own failure hides its result"
MENDED_AHEAD = "fails as trunk does, though it passed with only the requests ahead."
HELD = {
    Held.CONFLICT: "It conflicts with a request ahead, and waits for that one's outcome.",
    Held.INCLUDED: "A request ahead includes it.",
}


def place(position: int | None, sha: str | None, state: str, held: Held | None, repo: Repo, runs: str) -> str:
    where = f"**Place {position} in the queue.**" if position else "**Land checks.**"
    if position and position > 10:  # or each landing would edit every comment in the queue
        start = (position - 1) // 10 * 10
        where = f"**Place {start + 1} to {start + 10} in the queue.**"
    if held:
        return f"{where} {HELD[held]}"
    if sha is None:
        return f"{where} No candidate yet."
    # In the queue, a link to each run would mean one more edit of every comment.
    follow = f" Follow it: {runs or link('checks', f'{repo.commit_url(sha)}/checks')}." if position is None else ""
    return f"{where} Its candidate {commit_link(sha, repo)} {state}.{follow}"


def workflows_missing(number: int, paths: Sequence[str]) -> Blocker:
    return Blocker(number, f"The candidate has no run of {codes(paths)} yet.", effect=Effect.WAIT)


def all_skipped(number: int) -> Blocker:
    return Blocker(number, "Every job on the candidate was skipped.", "Let them run on pushes to `mergebot/queue/**`.")


def deferred_check_missing(number: int, path: str) -> Blocker:
    remedy = "Let it run on pushes to `mergebot/queue/**`."
    return Blocker(
        number, f"{code(path)} has a result neither here nor on the pull request.", remedy, effect=Effect.WAIT
    )


def deferred_check_did_not_pass(number: int, job: str) -> Blocker:
    reason = f"Policy requires {code(job)}, which cannot run on the pull request and did not pass on the candidate."
    return Blocker(number, reason, "Let it run, and pass, on one of them.")


def not_reproducible(number: int) -> Blocker:
    remedy = "Take any unusual characters out of its title, description and author's name."
    return Blocker(number, "git does not store its commit as I wrote it, so I could not verify its candidate.", remedy)


def candidate_failed(
    number: int, sha: str, blockers: Sequence[Blocker], timeout: str | None, repo: Repo
) -> list[Blocker]:
    what = f"Its candidate {commit_link(sha, repo)}, which is trunk plus this stack,"
    if timeout is None:
        head = Blocker(number, f"{what} failed.", "If its own checks pass, rebase to see the failure there.")
        return [head, *(each for each in blockers if each.effect is Effect.REFUSE)]
    hidden = any(each.effect is Effect.REFUSE for each in blockers)
    remedy = "Ask again once trunk is fixed." if hidden else "CI must run on pushes to `mergebot/queue/**`."
    head = Blocker(number, f"{what} had no result after {timeout}.", remedy, "checks.timeout")
    return [head, *(replace(each, effect=Effect.REFUSE) for each in blockers)]
