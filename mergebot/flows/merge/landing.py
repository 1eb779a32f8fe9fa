"""The one write to trunk that lands a stack: a push, or GitHub's squash merge."""

import contextlib
import logging
from collections import Counter
from dataclasses import dataclass

from mergebot.core.decision import Blocker, Decision
from mergebot.core.request import Request
from mergebot.core.stack import Stack
from mergebot.errors import ApiRefused
from mergebot.flows.commits.protection import signature_blocker
from mergebot.flows.context import Writer
from mergebot.flows.merge import cleanup, replies
from mergebot.flows.merge.cleanup import LandedPull, LandedStack
from mergebot.git import push
from mergebot.github import writes
from mergebot.github.writes import HeadMoved, NativeStack, NotMergeable

log = logging.getLogger(__name__)
_PAUSES = (1, 2, 4)  # seconds before each further try of a merge that GitHub has not found mergeable


class Landed:
    """Trunk holds the stack, and its pull requests have been told."""


class Retry:
    """Something moved first, so everything must be read again."""


@dataclass(frozen=True)
class Rejected:
    """GitHub said no. One more read must show that nothing has changed before that is reported."""

    blocker: Blocker


class _Unmergeable(Counter[tuple[str, str]]):
    """How often GitHub has said so in this run, by the head and trunk's tip."""


def land(ctx: Writer, request: Request, decision: Decision, stack: Stack) -> Landed | Retry | Rejected:
    commits = {built.pull: built.commit for built in decision.built}
    try:
        squashed = _squash(ctx, decision)
        if not squashed:
            if unsigned := signature_blocker(ctx, stack.trunk):  # the gate counted on GitHub's own signature
                return Rejected(unsigned)
            push.advance(ctx.clone, stack.trunk, stack.tip, [sha for sha in commits.values() if sha][-1])
    except (push.Moved, HeadMoved):
        return Retry()
    except NotMergeable as error:
        return _wait_for_github(ctx, stack) or Rejected(replies.rejected(stack.trunk, error.message))
    except push.PushRejected as error:
        return Rejected(replies.rejected(stack.trunk, str(error)))
    except ApiRefused as error:
        return Rejected(replies.rejected(stack.trunk, error.message))
    if squashed:
        cleanup.finish_squash(ctx, squashed, request.issued, decision)
    else:
        log.info("landed %s on %s", ", ".join(f"#{number}" for number in commits), stack.trunk)
        landed = [LandedPull(pull, commits[pull.number]) for pull in stack.pulls]
        cleanup.finish(ctx, [LandedStack(landed, request.issued, decision)])
    return Landed()


def _wait_for_github(ctx: Writer, stack: Stack) -> Retry | None:
    """Gives None once the tries are used up. The whole gate is read again after each pause."""
    refusals, merge = ctx.cache(_Unmergeable), (stack.top.pull.head, stack.tip)
    if refusals[merge] == len(_PAUSES):
        return None
    ctx.client.pause(_PAUSES[refusals[merge]])
    refusals[merge] += 1
    return Retry()


def _squash(ctx: Writer, decision: Decision) -> str | None:
    """Gives GitHub's squash commit, or None if the stack must be pushed instead."""
    if decision.squash:
        with contextlib.suppress(NativeStack):
            return writes.squash(ctx.api, decision.pull, decision.built[0].message)
    return None
