"""Everything that triage knows about the runs of one pull request or candidate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from mergebot.core.breakage import BreakageNote
from mergebot.core.config.settings import Checks
from mergebot.core.decision import Evidence
from mergebot.core.model import Job, Run
from mergebot.core.runs import listed
from mergebot.core.workflows import WorkflowPlan
from mergebot.triage.baselines import Baseline, TrunkResult
from mergebot.triage.notices import Notice
from mergebot.triage.reading import Passing, Reading, beyond


@dataclass(frozen=True)
class JobLog:
    """What a job that failed or was cancelled left behind."""

    reading: Reading
    skipped_steps: tuple[str, ...] = ()  # those after its first failed step
    is_missing: bool = False  # GitHub has dropped the log, or keeps it from this token


@dataclass(frozen=True, kw_only=True)
class Facts:
    checks: Checks
    handle: str  # what remedies tell people to type after the @
    plan_of: Callable[[Run], WorkflowPlan]  # from trunk's workflow files
    logs: Mapping[str, JobLog | None]  # by job id, trunk's too; None while GitHub does not give the log
    baselines: Mapping[str, Baseline] = field(default_factory=dict)  # by job id
    passing: Mapping[str, Passing] = field(default_factory=dict)  # the last passing run on trunk, by job id
    disabled: Sequence[Notice] = ()
    flaky: Sequence[Notice] = ()
    breakages: Sequence[tuple[Evidence, BreakageNote]] = ()  # their open issues
    unstable: Sequence[Notice] = ()
    waives: Callable[[Job], bool] = lambda job: False

    def baseline(self, job: Job) -> Baseline:
        return self.baselines.get(job.id, Baseline())

    def reading(self, job: Job) -> Reading | None:
        """Gives the job's final reading."""
        log = self.logs.get(job.id)
        return beyond(log.reading, self.passing.get(job.id)) if log else None

    def on_trunk(self, result: TrunkResult | None, job: Job) -> dict[Job, Reading]:
        """Gives the final readings of the failed jobs of a result that `job` is compared with."""
        logs = {failed: self.logs.get(failed.id) for failed in (result.failed if result else ())}
        return {failed: beyond(log.reading, self.passing.get(job.id)) for failed, log in logs.items() if log}

    def strict_list(self, job: Job) -> str | None:
        """Names the setting that forbids excusing the job, if one does."""
        lists = {"checks.cla": self.checks.cla, "checks.never_excuse": self.checks.never_excuse}
        return next((key for key, globs in lists.items() if listed(job, globs)), None)
