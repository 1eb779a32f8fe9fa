"""A breakage with all that people need to know of it. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass

from mergebot.core.stack import Commit
from mergebot.flows.trunk.breakages import Breakage
from mergebot.flows.trunk.results import JobHistory, ResultState


@dataclass(frozen=True)
class Suspect:
    commit: Commit
    pull: int | None
    author: str  # the pull request's by login, or else the commit's by name
    reverted_by: Commit | None


@dataclass(frozen=True, kw_only=True)
class Broken:
    breakage: Breakage
    others: Sequence[Breakage]  # the jobs that fail alike
    history: JobHistory
    suspects: Sequence[Suspect]  # oldest first
    is_hidden: bool  # the job's newest result was cut short, so it is not known whether this still fails
    issue_number: int | None
    issue_url: str | None

    @property
    def jobs(self) -> list[str]:
        return [breakage.job.name for breakage in (self.breakage, *self.others)]

    @property
    def tests(self) -> list[str]:
        tests = (self.history.tests.get(signature) for signature in self.breakage.signatures)
        return list(dict.fromkeys(filter(None, tests)))

    @property
    def failed_before(self) -> bool:
        """Whether only the wording of its failures is new: the parent's last result fails all the same tests."""
        tests = self.history.tests
        ended = [result for result in self.history.on(self.breakage.parent or "") if result.state is ResultState.DONE]
        before = {tests[it] for result in ended[-1:] for it in result.signatures | result.carried if it in tests}
        return all(tests.get(signature) in before for signature in self.breakage.signatures)

    @property
    def culprit(self) -> Suspect | None:
        return self.suspects[0] if self.breakage.culprit and self.suspects else None

    @property
    def log_url(self) -> str | None:
        """Of the newest run that shows it."""
        results = reversed(self.history.on(self.breakage.newest))
        return next(filter(None, (result.urls.get(it) for result in results for it in self.breakage.signatures)), None)
