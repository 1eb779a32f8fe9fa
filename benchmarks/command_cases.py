"""The situations that `commands.py` times. Each is built for a size, and says how to tell that the work was done."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.land import path
from mergebot.sandbox import PASSING, RUNNING, Scenario, failing
from mergebot.sandbox.model import Pull

JOBS = {f"test (shard {number})": PASSING for number in range(30)}
FILES = 3000
MERGE = "@mergebot merge"
REVERT = '@mergebot revert -m "it broke the build" -c nosignal'


@dataclass(frozen=True)
class Event:
    """Something that happens on GitHub, for the Action or the server to act on."""

    cause: Callable[[], object]
    is_done: Callable[[], object]


@dataclass(frozen=True)
class Invocation:
    """A command line, and something that it must print."""

    arguments: Sequence[str]
    prints: str


class Stage:
    """A repository in which changes touch one to five random files. `sweep` runs the bot, untimed."""

    def __init__(self, world: Scenario, sweep: Callable[[], None], seed: int) -> None:
        self.world, self.sweep, self._random = world, sweep, random.Random(seed)
        self._untouched = self._random.sample(range(FILES), FILES)
        self.repo = ("--repo", world.repo.full_name)

    def edits(self) -> dict[str, bytes]:
        names = [path(self._untouched.pop()) for _ in range(self._random.randint(1, 5))]
        return {name: self.world.objects.read(f"{self.world.sha()}:{name}")[1] + b"pass\n" for name in names}

    def parts(self, count: int) -> dict[str, dict[str, bytes]]:
        return {f"Part {number}": self.edits() for number in range(count)}

    def stack(self, depth: int, jobs=JOBS, chained: bool = False) -> list[Pull]:
        """Trunk moves on after it is made."""
        pulls = (self.world.chain if chained else self.world.stack)(self.parts(depth), ci=jobs)
        self.world.commit(self.edits(), ci=JOBS)
        return pulls

    def landed_stack(self, depth: int, chained: bool = False) -> list[Pull]:
        pulls = self.stack(depth, chained=chained)
        self.world.comment(pulls[-1], MERGE)
        self.sweep()
        self.world.commit(self.edits(), ci=JOBS)
        return pulls

    def queue(self, length: int, settings: str = "") -> list[Pull]:
        """Its candidates' CI is running."""
        self.world.settings(f"queue: {{always: true, {settings}}}")
        pulls = [self.stack(1, chained=bool(place % 2))[0] for place in range(length)]
        for pull in pulls:
            self.world.comment(pull, MERGE)
        self.sweep()
        for branch in self.candidates():
            self.world.ci(branch, dict.fromkeys(JOBS, RUNNING))
        self.sweep()
        return pulls

    def candidates(self) -> list[str]:
        """Shortest first."""
        names = [ref.removeprefix("refs/heads/") for ref in self.world.repo.refs if "/mergebot/queue/" in ref]
        return sorted(names, key=lambda name: len(self.world.log(name)))

    def says(self, pull: Pull, command: str, is_done: Callable[[], object]) -> Event:
        return Event(lambda: self.world.comment(pull, command), is_done)

    def answers(self, pull: Pull, command: str, words: str) -> Event:
        return self.says(pull, command, lambda: words in self.world.said(pull))


@dataclass(frozen=True)
class Case:
    name: str
    usual: int
    unit: str
    build: Callable[[Stage, int], Event | Invocation]

    @property
    def is_cli(self) -> bool:
        return self.name.startswith("cli-")


CASES: list[Case] = []


def case(usual: int, unit: str) -> Callable[[Callable[[Stage, int], Event | Invocation]], None]:
    return lambda build: CASES.append(Case(build.__name__.replace("_", "-"), usual, unit, build))


@case(3, "in the stack")
def merge_forced(stage: Stage, size: int) -> Event:
    pulls = stage.stack(size, JOBS | {"slow": RUNNING})
    return stage.says(pulls[-1], f'{MERGE} -f "trunk is down"', lambda: stage.world.landed() == pulls)


@case(3, "in the stack, each red")
def merge_ignoring(stage: Stage, size: int) -> Event:
    pulls = stage.stack(size, JOBS | {"lint": failing("test_style")})
    return stage.says(pulls[-1], f"{MERGE} -i", lambda: stage.world.landed() == pulls)


@case(3, "in the chain")
def merge_chain(stage: Stage, size: int) -> Event:
    pulls = stage.stack(size, chained=True)
    return stage.says(pulls[-1], MERGE, lambda: stage.world.landed() == pulls)


@case(3, "in the stack")
def merge_rebasing(stage: Stage, size: int) -> Event:
    return stage.answers(stage.stack(size)[-1], f"{MERGE} -r", "after the rebase")


@case(3, "in the stack")
def merge_land_checks(stage: Stage, size: int) -> Event:
    return stage.says(stage.stack(size)[-1], f"{MERGE} -l", stage.candidates)


@case(2, "in the stack")
def queue_stack(stage: Stage, size: int) -> Event:
    stage.world.settings("queue: {always: true}")
    return stage.says(stage.stack(size)[-1], MERGE, stage.candidates)


@case(4, "in the queue")
def queue_join(stage: Stage, size: int) -> Event:
    stage.queue(size)
    return stage.answers(stage.world.pull(files=stage.edits(), ci=JOBS), MERGE, "in the queue")


@case(4, "in the queue")
def queue_unchanged(stage: Stage, size: int) -> Event:
    """CI ends on a pull request that is not in the queue."""
    stage.queue(size)
    other = stage.world.pull(files=stage.edits(), ci=dict.fromkeys(JOBS, RUNNING))
    return Event(lambda: stage.world.finish(other), lambda: "merge normally" in stage.world.said(other))


@case(4, "in the queue")
def queue_land(stage: Stage, size: int) -> Event:
    first = stage.queue(size)[0]
    return Event(lambda: stage.world.finish(stage.candidates()[0]), lambda: first in stage.world.landed())


@case(2, "in the batch")
def queue_land_batch(stage: Stage, size: int) -> Event:
    pulls = stage.queue(size, f"batch: {size}, parallel: 1")
    return Event(lambda: stage.world.finish(stage.candidates()[0]), lambda: stage.world.landed() == pulls)


@case(4, "in the queue")
def cancel(stage: Stage, size: int) -> Event:
    return stage.answers(stage.queue(size)[0], "@mergebot cancel", "cancelled")


@case(3, "in the stack")
def rebase(stage: Stage, size: int) -> Event:
    top = stage.stack(size)[-1]
    head = top.head
    return stage.says(top, "@mergebot rebase", lambda: top.head != head)


@case(2, "in the stack")
def revert(stage: Stage, size: int) -> Event:
    pulls = stage.landed_stack(size)
    return stage.says(pulls[0], REVERT, lambda: all(pull.state == "OPEN" for pull in pulls))


@case(2, "in the chain, branches gone")
def revert_reland(stage: Stage, size: int) -> Event:
    pulls = stage.landed_stack(size, chained=True)
    for pull in pulls:
        stage.world.delete_branch(pull.head_ref)
    return stage.says(pulls[0], REVERT, lambda: all("so I opened" in stage.world.said(pull) for pull in pulls))


@case(2, "in the stack")
def cherry_pick(stage: Stage, size: int) -> Event:
    stage.world.commit({"version": "1.0\n"}, branch="release/1.0")
    top = stage.landed_stack(size)[-1]
    return stage.answers(top, "@mergebot cherry-pick --onto release/1.0 -c regression --stack", "I opened")


@case(2, "labels, of 30 times as many")
def label(stage: Stage, size: int) -> Event:
    stage.world.label(stage.world.issue("Labels"), *(f"area{number}" for number in range(30 * size)))
    [pull], names = stage.stack(1), {f"area{30 * number}" for number in range(size)}
    return stage.says(pull, f"@mergebot label {' '.join(names)}", lambda: names <= pull.label_names)


@case(30, "comments")
def help(stage: Stage, size: int) -> Event:
    [pull] = stage.stack(1)
    for number in range(size):
        stage.world.comment(pull, f"Thought {number}. " * 30, "bob")
    return stage.answers(pull, "@mergebot help", "cherry-pick")


@case(30, "jobs")
def status(stage: Stage, size: int) -> Event:
    [pull] = stage.stack(1, {f"test {number}": PASSING for number in range(size)})
    return stage.answers(pull, "@mergebot status", "merge normally")


@case(5, "red commits on top")
def stable_branch(stage: Stage, size: int) -> Event:
    world = stage.world
    world.branch("stable", world.settings("stable_branch: stable"))
    green = world.commit(stage.edits(), ci=dict.fromkeys(JOBS, RUNNING))
    for _ in range(size):
        world.commit(stage.edits(), ci=JOBS | {"lint": failing("test_style")})
    return Event(lambda: world.finish(green), lambda: world.sha("stable") == green)


@case(3, "in the stack, each red")
def cli_explain(stage: Stage, size: int) -> Invocation:
    return Invocation(["explain", stage.stack(size, JOBS | {"lint": failing("test_style")})[-1].url], "test_style")


@case(3, "in the stack")
def cli_merge(stage: Stage, size: int) -> Invocation:
    """`revert`, `rebase` and `cherry-pick` post their comment in the same way."""
    return Invocation(["merge", stage.stack(size)[-1].url], "Posted")


@case(3, "in the stack")
def cli_label(stage: Stage, size: int) -> Invocation:
    return Invocation(["label", "--stack", stage.stack(size)[-1].url, "bug"], "Added")


@case(4, "in the queue")
def cli_queue(stage: Stage, size: int) -> Invocation:
    stage.queue(size)
    return Invocation(["queue", "--json", *stage.repo], f'"place": {size}')


@case(30, "landings")
def cli_notes(stage: Stage, size: int) -> Invocation:
    world, start = stage.world, stage.world.sha()
    for number in range(size):
        pull = world.pull(f"Change {number}", ci=None, approved=False)
        world.close(pull)
        world.commit(stage.edits(), f"{pull.title}\n\nPull Request resolved: {pull.url}\n", ci=None)
    return Invocation(["notes", f"{start}..", *stage.repo], f"Change {size - 1}")


@case(6, "landed pull requests")
def cli_prune(stage: Stage, size: int) -> Invocation:
    stage.landed_stack(size)
    stage.world.clock.advance(31 * 86400)
    return Invocation(["prune", "--yes", *stage.repo], "deleted")


@case(5, "open pull requests")
def cli_doctor(stage: Stage, size: int) -> Invocation:
    for _ in range(size):
        stage.stack(1)
    return Invocation(["doctor", *stage.repo], "Checked")
