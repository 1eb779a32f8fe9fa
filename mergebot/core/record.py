"""The record: one hidden line at the end of each comment of the bot's. It is all the state that there is."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, StringConstraints, ValidationError

from mergebot.core.breakage import BreakageNote, FlakyNote
from mergebot.core.model import Comment, Thread

_LINE = re.compile(r"<!-- mergebot (\{.*\}) -->")
Sha = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")]


class Pin(BaseModel):
    """What a request covers of one pull request."""

    model_config = ConfigDict(frozen=True)

    head: str
    base: str  # the branch
    fork_point: str | None = None  # set off trunk, where moving the base branch changes the diff


class Restack(BaseModel):
    """A rebase that `merge -r` has promised. Written before the push, so that a kill cannot lose the request."""

    model_config = ConfigDict(frozen=True)

    onto: str
    before: dict[int, Pin]


class Hold(BaseModel):
    """A request that can go nowhere until a run ends, or the policy changes, or its time is up."""

    model_config = ConfigDict(frozen=True)

    request: str  # its command's key
    until: AwareDatetime
    policy: str  # a digest of the settings, the rules and the freezes
    queue: str | None = None  # set if it needs a candidate: the queue's mark, or "" if another request keeps that
    people: str | None = None  # set if it waits for people: a digest of the stack's reviews, labels and drafts


class Seen(BaseModel):
    """How CI stood when a status comment was written. `progress` compares it with how it stands now."""

    model_config = ConfigDict(frozen=True)

    heads: dict[int, Sha]  # of the stack
    baselines: list[Sha] = []  # the trunk commits whose results it waits for
    digests: dict[Sha, str]  # of the runs of each of those commits
    troubles: str = ""  # a digest of the runs that ended badly
    awaited: list[str] = []  # runs and statuses
    hold: Hold | None = None


class Failure(BaseModel):
    """A request ended, and nobody meant it to."""

    model_config = ConfigDict(frozen=True)

    head: str  # of the commanded pull request, at that moment
    is_from_gate: bool = False


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    v: Literal[1] = 1
    kind: str  # reply, request, end, landed, reverted, status, or a flow's own
    command: str | None = None  # the key of the command that it answers
    words: str | None = None  # a digest of that command, as it read then
    ends: str | None = None  # the key of the request that it ends
    to: str | None = None  # who gave that command
    pins: dict[int, Pin] = {}
    waived: dict[int, list[str]] = {}
    restack: Restack | None = None
    ready_at: AwareDatetime | None = None  # since when a `merge -w` has waited for no person
    failure: Failure | None = None
    commit: str | None = None
    names: list[str] = []
    pending: bool = False  # a status comment that still awaits a result
    seen: Seen | None = None
    readings: str = ""  # of logs, packed by `evidence.kept`
    breakage: BreakageNote | None = None  # these two are the records of issues
    flaky: FlakyNote | None = None

    def line(self) -> str:
        fields = self.model_dump_json(exclude_defaults=True)[1:]
        # Branch names may hold "-->", which would end the HTML comment.
        safe = fields.replace(">", "\\u003e").replace("<", "\\u003c").replace("--", "-\\u002d")
        return f'<!-- mergebot {{"v":1,{safe} -->'


def text_of(body: str) -> str:
    """Gives what people see of a comment that ends in a record."""
    return body.replace("\r\n", "\n").strip().rpartition("\n")[0]


def read(body: str) -> Record | None:
    """Only the last line counts: the lines above it may quote anyone."""
    match = _LINE.fullmatch(body.rstrip().rpartition("\n")[2])
    try:
        return Record.model_validate_json(match[1]) if match else None
    except ValidationError:
        return None


def records(thread: Thread, *kinds: str) -> Iterator[tuple[Comment, Record]]:
    """The records that count, oldest first: the bot wrote them and nobody else edited them."""
    return among(thread.comments, *kinds)


def among(comments: Iterable[Comment], *kinds: str) -> Iterator[tuple[Comment, Record]]:
    for comment in comments:
        record = read(comment.body) if comment.mine and comment.editor in (None, comment.author) else None
        if record and (not kinds or record.kind in kinds):
            yield comment, record
