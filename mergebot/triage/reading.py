"""What one job's log says, and how it compares with a passing run and with the baseline."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

VERSION = 8  # goes up whenever a log may read differently, since readings are kept


@dataclass(frozen=True)
class Annotation:
    """One of a job's failure-level annotations."""

    path: str
    message: str


@dataclass(frozen=True)
class Figure:
    """Something measured or counted, such as coverage."""

    name: str  # the failure's signature without the figure
    value: float  # higher is better


@dataclass(frozen=True)
class Failure:
    signature: str  # the same on every run that fails in the same way
    line: int  # counts from 1
    test: str | None = None  # the test's name, with its file where the tool gives one
    figure: Figure | None = None
    statement: str = ""  # tells apart two statements of one test that fail in the same words


@dataclass(frozen=True)
class FailedStep:
    """Where a failing step is in its log, and what the general method needs to know of its lines."""

    key: str  # the same in every run of the job; empty for a tool's bare output
    name: str
    first: int
    last: int
    exit_code: int | None = None
    parsed: bool = True  # formats have read all its failures, so its other lines are only strays
    naming: tuple[int, ...] = ()  # the lines that name something, such as a file or a test
    telling: tuple[int, ...] = ()  # those that also say that something is wrong with it
    convincing: bool = False  # one of those marks a failed test or is near the end, so it needs no passing run

    @property
    def unread(self) -> str:
        return f"no known format says what failed in {self.name}"


@dataclass(frozen=True)
class Reading:
    failures: tuple[Failure, ...] = ()
    cut_short: bool = False  # a build or collection error, a crash, a time-out or a stop at the first failure
    infra: str | None = None  # the runner, a download or the like failed: what the log said
    doubt: str | None = None  # why `failures` may not be all that failed; such a log is never excused
    infra_line: int | None = None  # where the log said `infra`
    timed_out: bool = False  # it ran past `timeout-minutes`
    cancelled: bool = False  # `infra` is a plain cancellation, and nothing had failed
    stopped_by: str = ""  # what cut it short, as words for a reply
    keep_going: str = ""  # the flag that would have carried on, if the tool has one
    printed: tuple[Failure, ...] = ()  # the masked lines of failing steps that no format accounts for
    steps: tuple[FailedStep, ...] = ()
    passed: tuple[str, ...] = ()  # the keys of the steps before the first that failed
    final: bool = False  # `beyond` has been applied

    @property
    def wants_passing(self) -> bool:
        """Says whether a passing run's log could change the outcome."""
        return bool(self.printed) and not self.final


@dataclass(frozen=True)
class Passing:
    """What a passing run of a job printed."""

    steps: dict[str, dict[str, int]] = field(default_factory=dict)  # by step's key, each line's digest and count
    templates: dict[str, tuple[str, ...]] = field(default_factory=dict)  # likewise, digests of `wording.template`

    def usual(self, key: str, lines: Sequence[Failure]) -> set[Failure]:
        """Picks the lines that this step printed when it passed, if only for other files or tests."""
        from mergebot.triage import scrub, wording  # slow to import, and of no use until a job fails

        counts = Counter(self.steps[key])
        same = {line for line in lines if _use_up(counts, scrub.digest(line.signature))}
        templates = set(self.templates.get(key, ()))
        others = [line for line in lines if line not in same] if templates else []
        return same | {line for line in others if scrub.digest(wording.template(line.signature)) in templates}


def beyond(reading: Reading, passing: Passing | None) -> Reading:
    """Gives the final reading. Where no format applies, a step's failures are the lines that `passing` lacks."""
    if reading.final:
        return reading
    failures = list(reading.failures)
    doubt = None if reading.doubt in [step.unread for step in reading.steps] else reading.doubt
    usual_lines: set[Failure] = set()
    for step in reading.steps:
        lines = [line for line in reading.printed if step.first <= line.line <= step.last]
        if passing and step.key in passing.steps:
            usual = passing.usual(step.key, lines)
            usual_lines |= usual
            named = [] if step.parsed else _unusual(step, lines, usual)
        else:
            telling = set(step.telling if step.convincing else ())
            named = [line for line in lines if line.line in telling]
        failures += named
        if not step.parsed and not named:
            doubt = doubt or f"{step.name} failed, and printed nothing that names a failure"
    return replace(
        reading,
        failures=tuple(sorted(failures, key=lambda failure: failure.line)),
        doubt=doubt,
        cancelled=reading.cancelled and not failures,
        printed=tuple(line for line in reading.printed if line not in usual_lines),
        final=True,
    )


def _unusual(step: FailedStep, lines: Sequence[Failure], usual: set[Failure]) -> list[Failure]:
    """Lists the lines that the passing run lacks, if one of them names a failure."""
    from mergebot.triage import wording

    left = [line for line in lines if line not in usual]
    naming, telling = set(step.naming), set(step.telling)
    if any(line.line in telling for line in left):
        return left
    # `lint src/new.py` is no failure where the passing run prints `lint src/old.py`.
    routine = {wording.without_names(line.signature) for line in usual}
    if any(line.line in naming and wording.without_names(line.signature) not in routine for line in left):
        return left
    return []


@dataclass(frozen=True)
class Comparison:
    unexplained: tuple[Failure, ...]  # the head's failures that the baseline lacks
    doubt: str | None  # why the head cannot be excused even so


class Known:
    """The failures of a baseline. Each excuses one failure, over all the jobs that are compared with it."""

    def __init__(self, baseline_readings: Iterable[Reading]) -> None:
        readings = list(baseline_readings)
        failures = [failure for reading in readings for failure in reading.failures]
        self._failures = _Stock(failures)
        self._printed = [line for reading in readings for line in reading.printed]
        self._steps = {(step.key, step.exit_code) for reading in readings for step in reading.steps}
        self._passed = {key for reading in readings for key in reading.passed} - {key for key, _ in self._steps}
        self._statements: dict[str, set[str]] = defaultdict(set)
        for failure in failures:
            self._statements[failure.signature].add(failure.statement)

    def take(self, head: Reading) -> Comparison:
        """Compares a final reading with the baseline, and uses up the failures that explain it."""
        lacking = self._failures.take(head.failures)
        doubt = head.doubt or head.infra or self._stray(head) or self._other_statement(head) or self._other_step(head)
        return Comparison(lacking, doubt or self._passed_step(head, set(lacking)))

    def _stray(self, head: Reading) -> str | None:
        """Strays are not used up between jobs, since every shard prints the same set-up and closing lines."""
        failures = set(head.failures)
        strays = [line for line in head.printed if line not in failures]
        if strays and (lacking := _Stock(self._printed).take(strays)):
            line = lacking[0]
            return f"line {line.line} may be another failure, and trunk does not print it: {line.signature[:200]}"
        return None

    def _other_statement(self, head: Reading) -> str | None:
        for failure in head.failures:
            known = self._statements.get(failure.signature)
            if failure.statement and known and known.isdisjoint(("", failure.statement)):
                return f"the test at line {failure.line} fails in trunk's words, but at `{failure.statement[:200]}`"
        return None

    def _other_step(self, head: Reading) -> str | None:
        """A printed line does not say which tool printed it, as a format's signature does."""
        if not any(key for key, _ in self._steps):
            return None
        for step in head.steps:
            if step.key and not step.parsed and (step.key, step.exit_code) not in self._steps:
                return f"{step.name} does not fail on trunk, or ends there with another exit code"
        return None

    def _passed_step(self, head: Reading, lacking: set[Failure]) -> str | None:
        """A test may run in several steps, as with several databases. Its failure in one excuses none in another."""
        for step in head.steps:
            own = (failure for failure in head.failures if step.first <= failure.line <= step.last)
            if step.key in self._passed and not lacking.issuperset(own):
                return f"{step.name} passes on trunk, which has this failure in a later step"
        return None


class _Stock:
    """Failures that can each be taken once."""

    def __init__(self, failures: Iterable[Failure]) -> None:
        self._counts: Counter[str] = Counter()
        self._figures: dict[str, list[float]] = defaultdict(list)
        for failure in failures:
            if failure.figure:
                self._figures[failure.figure.name].append(failure.figure.value)
            else:
                self._counts[failure.signature] += 1

    def take(self, failures: Iterable[Failure]) -> tuple[Failure, ...]:
        """Takes a match for each of these, and returns those that have none."""
        return tuple(failure for failure in failures if not self._take(failure))

    def _take(self, failure: Failure) -> bool:
        if not failure.figure:
            return _use_up(self._counts, failure.signature)
        values = self._figures[failure.figure.name]
        no_better = [value for value in values if value <= failure.figure.value]
        if no_better:
            values.remove(max(no_better))
        return bool(no_better)


def _use_up(counts: Counter[str], key: str) -> bool:
    if counts[key] <= 0:
        return False
    counts[key] -= 1
    return True


def judge(head: Reading, base: Reading) -> str:
    """Gives the verdict on two final readings: infra, new, unknown or broken_trunk."""
    if head.infra and not head.failures:
        return "infra"
    comparison = Known([base]).take(head)
    if comparison.unexplained:
        return "new"
    return "unknown" if comparison.doubt or not head.failures else "broken_trunk"
