"""Views to HTML. People's text is escaped by the templates, and Markdown is rendered without HTML or images."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from mergebot.core import record
from mergebot.core.decision import Decision, Effect, Evidence, JobVerdict, Outcome, Verdict
from mergebot.core.model import Comment, Repo, State
from mergebot.core.stack import Commit
from mergebot.core.text import count, one_line
from mergebot.flows.context import Reader
from mergebot.flows.merge import status_replies
from mergebot.flows.queue import replies as queue_replies
from mergebot.flows.queue.plan import CandidateState
from mergebot.flows.trunk import replies as trunk_replies
from mergebot.flows.trunk.grid import Row
from mergebot.server.pages.cache import Page
from mergebot.server.pages.flaky_view import FlakyView
from mergebot.server.pages.pull_view import PullView
from mergebot.server.pages.repo_view import RepoView, Summary
from mergebot.server.pages.trunk_view import standing_suspects


class Look(NamedTuple):
    """A state is always a sign and words as well as a colour."""

    tone: str
    sign: str
    words: str


class IndexRow(NamedTuple):
    repo: Repo
    is_private: bool
    requests: int | None
    summary: Page | None
    seconds: float | None  # the summary's age, if it is out of date


_BAD, _GOOD, _WAIT, _ASIDE = ("bad", "✕"), ("good", "✓"), ("wait", "◔"), ("aside", "≈")
VERDICTS = {  # in the order that a page shows them
    Verdict.NEW: Look(*_BAD, "New failure"),
    Verdict.UNKNOWN: Look("bad", "?", "Unexplained"),
    Verdict.UNTESTED: Look("bad", "∅", "Untested"),
    Verdict.INFRA: Look("wait", "↻", "Infrastructure"),
    Verdict.BROKEN_TRUNK: Look(*_ASIDE, "Broken trunk"),
    Verdict.FLAKY: Look(*_ASIDE, "Flaky"),
    Verdict.UNSTABLE: Look(*_ASIDE, "Unstable"),
    Verdict.WAIVED: Look(*_ASIDE, "Waived"),
    Verdict.PENDING: Look(*_WAIT, "Pending"),
    Verdict.PASSED: Look(*_GOOD, "Passed"),
}
EFFECTS = {
    Effect.REFUSE: Look(*_BAD, "Blocks"),
    Effect.WAIT: Look(*_WAIT, "Waits"),
    Effect.HOLD: Look("wait", "II", "Holds"),
}
OUTCOMES = {
    Outcome.REFUSE: Look(*_BAD, "Blocked"),
    Outcome.WAIT: Look(*_WAIT, "Waiting"),
    Outcome.LAND: Look(*_GOOD, "Ready"),
}
RESULTS = {
    CandidateState.PENDING: Look(*_WAIT, "Testing"),
    CandidateState.PASSED: Look(*_GOOD, "Passed"),
    CandidateState.FAILED: Look(*_BAD, "Bisecting"),
    CandidateState.TIMED_OUT: Look(*_BAD, "Timed out"),
}
STATES = {
    State.PASSED: Look(*_GOOD, "passed"),
    State.FAILED: Look(*_BAD, "failed"),
    State.PENDING: Look(*_WAIT, "running"),
    State.CANCELLED: Look("plain", "⊘", "cancelled"),
    State.SKIPPED: Look("plain", "»", "skipped"),
}
_SAME = Look("aside", "=", "same")
_NO_RESULT = Look("wait", "?", "did not run")
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("image")


def markdown(text: str) -> Markup:
    return Markup(_MARKDOWN.renderInline(text))


def reply(comment: Comment) -> Markup:
    """Renders one of the bot's own comments, without its heading and its record."""
    return Markup(_MARKDOWN.render(record.text_of(comment.body).partition("\n")[2]))


def html_of(page: Page) -> Markup:
    return Markup(page.html.decode())


def web_address(url: str | None) -> str | None:
    """Any check can supply a URL, `javascript:` ones too."""
    return url if url and url.startswith(("https://", "http://")) else None


def moment(at: datetime) -> Markup:
    utc = at.astimezone(UTC)
    return Markup(f'<time datetime="{utc.isoformat()}">{utc:%d %b %H:%M} UTC</time>')


def age(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"


def subject(commit: Commit) -> str:
    return one_line(commit.message.partition("\n")[0], 200)


def cells(row: Row) -> Markup:
    """Not in the template, where 15,000 of them take several times as long. Passes have no link to tab through."""
    html = []
    for cell in row.cells:
        if cell is None:
            html.append("<td></td>")
            continue
        tone, sign, words = STATES.get(cell.state, _NO_RESULT)
        if cell.state is State.FAILED and (url := web_address(cell.url)):
            html.append(f'<td class="{tone}"><a href="{escape(url)}" aria-label="{words}">{sign}</a></td>')
        else:
            html.append(f'<td class="{tone}" aria-label="{words}">{sign}</td>')
    return Markup("".join(html))


def by_verdict(jobs: Sequence[JobVerdict]) -> list[JobVerdict]:
    order = list(VERDICTS)
    return sorted(jobs, key=lambda each: (order.index(each.verdict), -each.pull, each.job.name))


def own_failures(each: JobVerdict) -> list[tuple[str, Look | None]]:
    """What is not excused comes first."""
    marks: dict[str, Look] = {signature: _SAME for evidence in each.evidence for signature in evidence.signatures}
    marks |= dict.fromkeys(each.unexplained, Look(*_BAD, "new" if each.verdict is Verdict.NEW else "not excused"))
    unexplained = set(each.unexplained)
    return [(one, marks.get(one)) for one in sorted(each.signatures, key=lambda one: one not in unexplained)]


def trunk_failures(each: JobVerdict, evidence: Evidence) -> list[tuple[str, Look | None]]:
    own = set(each.signatures)
    return [(one, _SAME if one in own else None) for one in sorted(evidence.signatures, key=lambda one: one not in own)]


def failed(jobs: Sequence[JobVerdict]) -> list[JobVerdict]:
    return by_verdict(
        [each for each in jobs if each.verdict is not Verdict.PASSED and each.job.state is not State.PENDING]
    )


def standing(decision: Decision, number: int) -> Look:
    """Of one pull request of the stack, by its own blockers."""
    own = tuple(blocker for blocker in decision.blockers if blocker.pull == number)
    return OUTCOMES[Decision(decision.pull, blockers=own).outcome]


class Renderer:
    def __init__(self, root: str) -> None:
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        filters = (
            markdown,
            reply,
            html_of,
            web_address,
            moment,
            age,
            subject,
            cells,
            by_verdict,
            standing_suspects,
            failed,
            own_failures,
            trunk_failures,
            one_line,
        )
        self._templates.filters |= {each.__name__: each for each in filters} | {"counted": count}
        self._templates.globals |= {"VERDICTS": VERDICTS, "EFFECTS": EFFECTS, "OUTCOMES": OUTCOMES, "STATES": STATES}
        self._templates.globals |= {"RESULTS": RESULTS, "HELD": queue_replies.HELD, "Look": Look}
        self._templates.globals |= {"trunk_replies": trunk_replies}
        self._templates.globals |= {"root": root, "standing": standing, "TRUNK_IS_RED": queue_replies.TRUNK_IS_RED}

    def html(self, template: str, **values: object) -> bytes:
        return self._templates.get_template(f"{template}.html").render(values).encode(errors="replace")

    def pull(self, ctx: Reader, view: PullView, started: float) -> Page:
        pull = view.decision.pull
        headline = status_replies.headline(view.decision, merging=view.request is not None)
        html = self.html("pull", repo=ctx.repo, handle=ctx.handle, headline=headline, **vars(view))
        title = f"{one_line(pull.title)} · {ctx.repo}#{pull.number}"
        return Page(title, html, started, ctx.now(), ctx.overview.is_private)

    def repository(self, ctx: Reader, view: RepoView, started: float) -> Page:
        html = self.html("repository", repo=ctx.repo, handle=ctx.handle, **vars(view))
        is_private = ctx.overview.is_private
        return Page(str(ctx.repo), html, started, ctx.now(), is_private, columns=view.grid.columns)

    def summary(self, ctx: Reader, view: Summary, started: float) -> Page:
        return Page("", self.html("summary", **vars(view)), started, ctx.now(), ctx.overview.is_private)

    def flaky(self, ctx: Reader, view: FlakyView, started: float) -> Page:
        html = self.html("flaky", repo=ctx.repo, **vars(view))
        return Page(f"Flaky tests · {ctx.repo}", html, started, ctx.now(), ctx.overview.is_private)
