"""What one job's log says, and how it compares with a passing run and with the baseline."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from mergebot.triage import scrub, wording


@dataclass(frozen=True)
class Annotation:
    """One of a job's failure-level annotations."""

    path: str
    message: str


@dataclass(frozen=True)
class Figure:
    """Something measured, such as coverage."""

    name: str  # the failure's signature without the figure
    value: float  # higher is better


@dataclass(frozen=True)
class Failure:
    signature: str  # the same on every run that fails in the same way
    line: int  # counts from 1
    test: str | None = None  # the test's name as its tool prints it, if the failure is a test's
    figure: Figure | None = None


@dataclass(frozen=True)
class Unparsed:
    """A failing step, or a part of one, that no format reads. Its failures are the lines that it printed."""

    name: str
    first: int
    last: int

    @property
    def doubt(self) -> str:
        return f"no known format says what failed in {self.name}"


@dataclass(frozen=True)
class Reading:
    failures: tuple[Failure, ...] = ()
    cut_short: bool = False  # a build or collection error, a crash, a time-out or a stop at the first failure
    infra: str | None = None  # the runner, a download or the like failed: what the log said
    doubt: str | None = None  # why `failures` may not be all that failed; such a log is never excused
    infra_line: int | None = None  # where the log said `infra`
    timed_out: bool = False  # it ran past `timeout-minutes`
    cancelled: bool = False  # `infra` is a plain cancellation
    stopped_by: str = ""  # what cut it short, as words for a reply
    keep_going: str = ""  # the flag that would have carried on, if the tool has one
    printed: tuple[Failure, ...] = ()  # the masked lines of failing steps that no format accounts for
    unparsed: tuple[Unparsed, ...] = ()  # `beyond` turns these into failures, or into doubt

    @property
    def wants_passing(self) -> bool:
        """Says whether a passing run's log could change the outcome."""
        return bool(self.printed) and not self.infra


@dataclass(frozen=True)
class Passing:
    """What a passing run of a job printed."""

    lines: Mapping[str, int] = field(default_factory=dict)  # how often, by the digest of the masked line


def beyond(reading: Reading, passing: Passing | None) -> Reading:
    """Gives the final reading: where no format applies, the failures are the lines that `passing` lacks."""
    usual = Counter(passing.lines if passing else {})
    printed = tuple(line for line in reading.printed if not _use_up(usual, scrub.digest(line.signature)))
    failures = list(reading.failures)
    doubt = None if reading.doubt in [part.doubt for part in reading.unparsed] else reading.doubt
    for part in reading.unparsed:
        own = [line for line in printed if part.first <= line.line <= part.last]
        if wording.names_a_failure([line.signature for line in own], narrowed=passing is not None):
            failures += own
        else:
            doubt = doubt or f"{part.name} failed, and printed nothing that names a failure"
    failures.sort(key=lambda failure: failure.line)
    return replace(reading, failures=tuple(failures), doubt=doubt, printed=printed, unparsed=())


@dataclass(frozen=True)
class Comparison:
    unexplained: tuple[Failure, ...]  # the head's failures that the baseline lacks
    doubt: str | None  # why the head cannot be excused even so


class Known:
    """The failures of a baseline. Each excuses one failure, over all the jobs that are compared with it."""

    def __init__(self, baseline_readings: Iterable[Reading]) -> None:
        self._failures: Counter[str] = Counter()
        self._figures: dict[str, list[float]] = defaultdict(list)
        self._printed: Counter[str] = Counter()  # not used up between jobs: each shard prints its own set-up
        for reading in baseline_readings:
            self._printed |= Counter(scrub.shape(line.signature) for line in reading.printed)
            for failure in reading.failures:
                if failure.figure:
                    self._figures[failure.figure.name].append(failure.figure.value)
                else:
                    self._failures[failure.signature] += 1

    def take(self, head: Reading) -> Comparison:
        """Compares a final reading with the baseline, and uses up the failures that explain it."""
        lacking = tuple(failure for failure in head.failures if not self._explains(failure))
        return Comparison(lacking, head.doubt or head.infra or self._stray(head))

    def _explains(self, failure: Failure) -> bool:
        if not failure.figure:
            return _use_up(self._failures, failure.signature)
        values = self._figures[failure.figure.name]
        no_better = [value for value in values if value <= failure.figure.value]
        if no_better:
            values.remove(max(no_better))
        return bool(no_better)

    def _stray(self, head: Reading) -> str | None:
        left, failures = self._printed.copy(), set(head.failures)
        for line in head.printed:
            if line not in failures and not _use_up(left, scrub.shape(line.signature)):
                return f"line {line.line} may be another failure, and trunk does not print it: {line.signature[:200]}"
        return None


def _use_up(counts: Counter[str], key: str) -> bool:
    if counts[key] <= 0:
        return False
    counts[key] -= 1
    return True


def unexplained(failures: Iterable[Failure], known: Counter[str]) -> tuple[Failure, ...]:
    """Lists the failures that `known` lacks, counted: a second copy of a known signature is unexplained."""
    left = known.copy()
    return tuple(failure for failure in failures if not _use_up(left, failure.signature))


def judge(head: Reading, base: Reading) -> str:
    """Gives the verdict on two final readings: infra, new, unknown or broken_trunk."""
    if head.infra and not head.failures:
        return "infra"
    comparison = Known([base]).take(head)
    if comparison.unexplained:
        return "new"
    return "unknown" if comparison.doubt or not head.failures else "broken_trunk"
