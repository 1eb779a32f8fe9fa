"""What the bot answers to `retry`."""

from collections.abc import Sequence

from mergebot.core.model import Job, Run
from mergebot.core.text import code, codes, count, link

NOT_ACTIONS = "I can re-run only jobs of GitHub Actions."
OTHER_EVENT = "That run is not this pull request's own CI. A writer can re-run it from its page."
STILL_RUNNING = "GitHub re-runs nothing until the whole run has ended. Ask again then."


def closed() -> str:
    return "This pull request is closed, so I ran nothing again."


def used_up(most: int) -> str:
    return f"This head has had its {most} retries. Push a fix, or ask a writer to re-run the job from its page."


def refused(error: str) -> str:
    return f"GitHub refused: {code(error)}"


def needs_approval(run: Run) -> str:
    return f"- {_name(run)} awaits a maintainer's approval, which `retry` does not give."


def not_retried(jobs: Sequence[Job], why: str) -> str:
    return f"- {codes([job.name for job in jobs], 5)}: {why}"


def retried(run: Run, jobs: Sequence[Job]) -> str:
    return f"- {_name(run)}: {codes([job.short_name for job in jobs], 5)}"


def nothing_started(left: Sequence[str]) -> str:
    return "I ran nothing again.\n\n" + "\n".join(left) if left else "No job has failed, so I ran nothing again."


def started(runs: Sequence[str], left: Sequence[str], remaining: int) -> str:
    parts = ["Running again:", "\n".join(runs)]
    if left:
        parts += ["Not running again:", "\n".join(left)]
    parts.append(
        f"You can ask {count(remaining, 'more time')} for this head." if remaining else "That was its last retry."
    )
    return "\n\n".join(parts)


def _name(run: Run) -> str:
    return link(code(run.workflow or run.app or "A check"), run.url)
