"""A repository in the sandbox, and verbs for what people and CI do in it."""

import functools
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, TypedDict, TypeVar, Unpack

from mergebot.sandbox import checks, ghstack, issues, pulls
from mergebot.sandbox.checks import PASSING, Result
from mergebot.sandbox.model import Account, Comment, Issue, Protection, Pull, Repo, Review, Suite, Text, Thread
from mergebot.sandbox.objects import ZERO, Changes, Commit
from mergebot.sandbox.server import Sandbox

P = ParamSpec("P")
R = TypeVar("R")

PEOPLE = {"alice": "write", "bob": "write", "carol": "write", "maya": "maintain", "ada": "admin", "tess": "triage"}
LABELS = ("release notes: core", "release notes: docs", "topic: not user facing", "bug")
WORKFLOW = """\
name: CI
on:
  pull_request:
  push:
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: pytest -q
"""

Jobs = Result | str | Mapping[str, Result | str]
"""Results by job name, or one for the job `test`. A string is a conclusion, such as `skipped`."""
Parts = int | Sequence[str] | Mapping[str, Changes]
"""The parts of a stack, bottom first: how many, their titles, or their files by title."""


class Options(TypedDict, total=False):
    """By default a pull request is by alice, approved by bob, labelled `release notes: core`, and green."""

    author: str
    body: str
    draft: bool
    approved: bool
    labels: Sequence[str]
    ci: Jobs | None


def verb(method: Callable[Concatenate["Scenario", P], R]) -> Callable[Concatenate["Scenario", P], R]:
    """Each verb happens in a later second than what came before it, and an earlier one than what follows."""

    @functools.wraps(method)
    def timed(self: "Scenario", /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self.hub.lock:
            self.hub.clock.advance(1)
            result = method(self, *args, **kwargs)
            self.hub.clock.advance(1)
            return result

    return timed


def _results(jobs: Jobs) -> dict[str, Result]:
    named = jobs if isinstance(jobs, Mapping) else {"test": jobs}
    return {name: Result(each) if isinstance(each, str) else each for name, each in named.items()}


class Scenario:
    """Starts with one green commit on trunk, the App installed, and `PEOPLE`. Anyone else can only read."""

    def __init__(self, sandbox: Sandbox, name: str = "acme/widgets", trunk: str = "main") -> None:
        self.sandbox, self.hub, self.clock, self.trunk = sandbox, sandbox.hub, sandbox.hub.clock, trunk
        self._serial = itertools.count(1)
        with self.hub.lock:
            self.repo = self.hub.create_repo(name, default_branch=trunk)
            self.objects = self.repo.objects
            for login, role in PEOPLE.items():
                self.grant(login, role)
            for label in LABELS:
                issues.create_label(self.repo, label)
            files = {"README.md": f"# {self.repo.name}\n", ".github/workflows/ci.yml": WORKFLOW}
            self.first_commit = self.commit(files, "Start the project")
            self.hub.install(self.repo)

    def _who(self, login: str) -> Account:
        return self.hub.account(login)

    def _new_file(self) -> Changes:
        number = next(self._serial)
        return {f"file{number}.txt": f"content {number}\n"}

    def _write(self, parent: str | None, files: Changes | None, message: str, author: str) -> str:
        before = self.objects.commit(parent).tree if parent else None
        tree = self.objects.edit(before, self._new_file() if files is None else files)
        signature = self._who(author).signature(self.clock.now())
        return self.objects.write_commit(tree, [parent] if parent else [], message, signature)

    def _fork(self, owner: str) -> Repo:
        name = f"{self._who(owner).login}/{self.repo.name}"
        return self.hub.repos.get(name.lower()) or self.hub.create_repo(name, parent=self.repo)

    def _parts(self, parts: Parts) -> list[tuple[str, Changes]]:
        titles = [f"Part {number + 1}" for number in range(parts)] if isinstance(parts, int) else parts
        return [(title, parts[title] if isinstance(parts, Mapping) else self._new_file()) for title in titles]

    def _ready(self, pull: Pull, options: Options) -> Pull:
        for name in options.get("labels", LABELS[:1]):
            issues.add_label(pull, self._who("bob"), issues.label_named(self.repo, name))
        if (jobs := options.get("ci", PASSING)) is not None:
            self.ci(pull, jobs)
        if options.get("approved", True):
            self.approve(pull, "carol" if pull.author.login == "bob" else "bob")
        return pull

    def _pushed(self, updated: Sequence[Pull], jobs: Jobs | None) -> None:
        if jobs is not None:
            for pull in updated:
                self.ci(pull, jobs)

    # People and policy

    def grant(self, login: str, role: str) -> None:
        self.repo.roles[self._who(login)] = role

    def team(self, slug: str, *logins: str) -> None:
        self.repo.owner.teams[slug.lower()] = [self._who(login) for login in logins]

    def protect(self, branch: str | None = None, **rules: Any) -> Protection:
        """Add a ruleset, or with `classic=True` branch protection. The keywords are `Protection`'s."""
        self.repo.protections.append(Protection(branch or self.trunk, **rules))
        return self.repo.protections[-1]

    def settings(self, text: str) -> str:
        return self.commit({".github/mergebot.yml": text}, "Configure mergebot")

    # Commits and branches

    @verb
    def commit(
        self,
        files: Changes | None = None,
        message: str = "Change trunk",
        *,
        branch: str | None = None,
        by: str = "carol",
        ci: Jobs | None = PASSING,
    ) -> str:
        """Push a commit to trunk, or to `branch`, which starts from trunk if it is new."""
        branch = branch or self.trunk
        sha = self._write(self.repo.resolve(branch) or self.repo.resolve(self.trunk), files, message, by)
        pulls.move(self.repo, self._who(by), {branch: sha})
        if ci is not None:
            self.ci(branch, ci)
        return sha

    @verb
    def branch(self, name: str, at: str | None = None, *, by: str = "carol") -> None:
        """Create or force a branch."""
        pulls.move(self.repo, self._who(by), {name: self.sha(at or self.trunk)})

    @verb
    def delete_branch(self, name: str, *, by: str = "carol") -> None:
        pulls.move(self.repo, self._who(by), {name: ZERO})

    # Pull requests

    @verb
    def pull(
        self,
        title: str = "Add a widget",
        files: Changes | None = None,
        *,
        base: Pull | str | None = None,
        fork: bool = False,
        branch: str | None = None,
        **options: Unpack[Options],
    ) -> Pull:
        """An ordinary pull request of one commit. One from a fork is by dave, who is no collaborator."""
        author = options.get("author", "dave" if fork else "alice")
        source, target = self._fork(author) if fork else self.repo, base.head_ref if isinstance(base, Pull) else base
        target, branch = target or self.trunk, branch or f"{author}/change-{len(self.repo.issues) + 1}"
        pulls.move(source, self._who(author), {branch: self._write(self.repo.tip(target), files, title, author)})
        body, draft = options.get("body", ""), options.get("draft", False)
        pull = pulls.open_pull(self.repo, self._who(author), title, body, source, branch, target, draft)
        return self._ready(pull, options)

    def chain(self, parts: Parts = 3, **options: Unpack[Options]) -> list[Pull]:
        """Pull requests that each target the branch of the one below."""
        chain: list[Pull] = []
        for title, files in self._parts(parts):
            chain.append(self.pull(title, files, base=chain[-1] if chain else None, **options))
        return chain

    @verb
    def stack(self, parts: Parts = 3, *, on: Pull | None = None, **options: Unpack[Options]) -> list[Pull]:
        """A ghstack stack, bottom first, on trunk or on top of `on`."""
        onto = self.repo.tip(ghstack.orig_branch(on) if on else self.trunk)
        described = [(title, options.get("body", ""), files) for title, files in self._parts(parts)]
        author, draft = self._who(options.get("author", "alice")), options.get("draft", False)
        return [self._ready(pull, options) for pull in ghstack.submit(self.repo, author, onto, described, draft)]

    @verb
    def amend(
        self,
        pull: Pull,
        files: Changes | None = None,
        *,
        force: bool = False,
        message: str = "Address the review",
        by: str | None = None,
        ci: Jobs | None = PASSING,
    ) -> None:
        """Push one more commit, or with `force` rewrite the last. For ghstack, resubmit from this part upward."""
        actor, files = self._who(by) if by else pull.author, self._new_file() if files is None else files
        if ghstack.is_ghstack(pull):
            return self._pushed(ghstack.resubmit(pull, actor, files), ci)
        old = self.objects.commit(pull.head_repo.tip(pull.head_ref))
        new = self._write(old.sha, files, message, actor.login)
        if force:
            now = actor.signature(self.clock.now())
            new = self.objects.write_commit(self.objects.commit(new).tree, old.parents, old.message, old.author, now)
        pulls.move(pull.head_repo, actor, {pull.head_ref: new})
        self._pushed([pull], ci)

    @verb
    def rebase(self, pull: Pull, *, ci: Jobs | None = PASSING) -> None:
        """The author's pure rebase on the base branch. For ghstack, of this part and those above it on trunk."""
        if ghstack.is_ghstack(pull):
            return self._pushed(ghstack.resubmit(pull, pull.author, {}, self.repo.tip(self.trunk)), ci)
        tip, now = self.repo.tip(pull.base_ref), pull.author.signature(self.clock.now())
        for commit in self.objects.between(pull.base, pull.head):
            tree = self.objects.apply(commit.parents[0], commit.sha, tip)
            tip = self.objects.write_commit(tree, [tip], commit.message, commit.author, now)
        pulls.move(pull.head_repo, pull.author, {pull.head_ref: tip})
        self._pushed([pull], ci)

    @verb
    def mark_ready(self, pull: Pull) -> None:
        pull.draft = False
        issues.record(pull, pull.author, "ReadyForReviewEvent")

    @verb
    def retarget(self, pull: Pull, base: str) -> None:
        pulls.retarget(pull, pull.author, base)

    @verb
    def press_merge(self, pull: Pull, method: str = "squash", *, by: str = "bob") -> str:
        """The green button: `squash` or `merge`."""
        return pulls.merge(pull, self._who(by), method)

    @verb
    def review(self, pull: Pull, state: str = "COMMENTED", by: str = "bob", body: str = "") -> Review:
        return issues.add_review(pull, self._who(by), state, body)

    def approve(self, pull: Pull, by: str = "bob") -> Review:
        return self.review(pull, "APPROVED", by)

    @verb
    def dismiss(self, review: Review, *, by: str = "maya") -> None:
        issues.dismiss_review(review, self._who(by))

    def thread(self, pull: Pull, *, resolved: bool = False) -> Thread:
        pull.threads.append(self.hub.keep(Thread("README.md", resolved)))
        return pull.threads[-1]

    # Conversations

    @verb
    def issue(self, title: str, body: str = "", *, labels: Sequence[str] = (), by: str = "bob") -> Issue:
        issue = issues.open_issue(self.repo, self._who(by), title, body)
        self.label(issue, *labels, by=by)
        return issue

    @verb
    def comment(self, issue: Issue, body: str, by: str = "alice") -> Comment:
        return issues.add_comment(issue, self._who(by), body)

    @verb
    def edit(self, text: Text, body: str | None = None, *, title: str | None = None, by: str | None = None) -> None:
        """Edit a comment, a description or a title."""
        editor = self._who(by) if by else text.author
        if isinstance(text, Issue):
            issues.edit_issue(text, editor, title, body)
        else:
            assert isinstance(text, Comment) and body
            issues.edit_comment(text, editor, body)

    @verb
    def delete(self, comment: Comment, *, by: str = "bob") -> None:
        issues.delete_comment(comment, self._who(by))

    @verb
    def label(self, issue: Issue, *names: str, by: str = "bob") -> None:
        for name in names:
            issues.add_label(issue, self._who(by), issues.label_named(self.repo, name))

    @verb
    def unlabel(self, issue: Issue, *names: str, by: str = "bob") -> None:
        """Take off these labels, or all of them."""
        for label in [self.repo.labels[name.lower()] for name in names] or list(issue.labels):
            issues.remove_label(issue, self._who(by), label)

    @verb
    def lock(self, issue: Issue, reason: str | None = None, *, by: str = "bob") -> None:
        issues.lock(issue, self._who(by), reason)

    @verb
    def unlock(self, issue: Issue, *, by: str = "bob") -> None:
        issues.unlock(issue, self._who(by))

    @verb
    def close(self, issue: Issue, *, by: str = "bob") -> None:
        issues.close(issue, self._who(by))

    @verb
    def reopen(self, issue: Issue, *, by: str = "bob") -> None:
        if isinstance(issue, Pull):
            pulls.reopen(issue, self._who(by))
        else:
            issues.reopen(issue, self._who(by))

    # CI

    @verb
    def ci(
        self, on: Pull | str, jobs: Jobs = PASSING, *, workflow: str = "CI", app: str = "", stopped: str | None = None
    ) -> Suite:
        """A new workflow run, or with `app` that App's check suite, on a pull request's head, a branch or a commit.

        `jobs={}` has no jobs yet. `stopped` (`startup_failure`, `action_required`) ends it without any.
        """
        if isinstance(on, Pull):
            branch, event = on.head_ref, "pull_request"
        else:
            branch, event = on if self.repo.has_branch(on) else self.trunk, "push"
        suite = checks.start_suite(
            self.repo, self.sha(on), branch, event, app or "github-actions", None if app else workflow
        )
        suite.stopped, suite.head_repo = stopped, on.head_repo if isinstance(on, Pull) else None
        checks.report(suite, {} if stopped else _results(jobs))
        return suite

    @verb
    def finish(self, on: Pull | Suite | str, jobs: Jobs = PASSING) -> None:
        """End every running job there with this result; or, given results by name, those, and the others pass."""
        suites = [on] if isinstance(on, Suite) else self.repo.suites[self.sha(on)]
        bot = self.hub.app  # its published check is not CI's to end
        named, other = (_results(jobs), PASSING) if isinstance(jobs, Mapping) else ({}, _results(jobs)["test"])
        unfinished = [suite for suite in suites if not suite.conclusion and (suite.workflow or suite.app is not bot)]
        assert unfinished, f"nothing is running on {on}"
        for suite in unfinished:
            running = [job.name for job in suite.latest if not job.conclusion and not job.external_id]
            suite.more_to_come = False
            checks.report(suite, {name: named.get(name, other) for name in running} if running else _results(jobs))

    @verb
    def rerun(self, run: Suite) -> None:
        """Start the failed jobs again, as the next attempt."""
        checks.rerun(run)

    @verb
    def status(self, on: Pull | str, context: str, state: str = "success", description: str = "", by: str = "") -> None:
        creator = self._who(by) if by else self.hub.app_named("status-service").bot
        checks.set_status(self.repo, self.sha(on), creator, context, state, description)

    # What came of it

    def sha(self, of: Pull | str | None = None) -> str:
        """A pull request's head, a revision, or trunk's tip."""
        sha = of.head if isinstance(of, Pull) else self.repo.resolve(of or self.trunk)
        assert sha, f"there is no {of}"
        return sha

    def log(self, branch: str | None = None) -> list[Commit]:
        """A branch's commits along first parents, newest first."""
        return list(self.objects.first_parents(self.sha(branch)))

    def files(self, of: Pull | str | None = None) -> dict[str, str]:
        tree = self.objects.commit(self.sha(of)).tree
        return {path: content.decode(errors="surrogateescape") for path, content in self.objects.files(tree)}

    def landed(self, branch: str | None = None) -> list[Issue]:
        """The pull request that each commit on trunk says it resolves, oldest first. Landed twice is listed twice."""
        record = re.compile(rf"^Pull Request resolved: {re.escape(self.repo.url)}/pull/(\d+)$", re.M)
        numbers = (number for commit in reversed(self.log(branch)) for number in record.findall(commit.message))
        return [self.repo.issues[int(number)] for number in numbers]

    def bot_comments(self, issue: Issue) -> list[Comment]:
        return [comment for comment in issue.comments if comment.author is self.hub.app.bot]

    def said(self, issue: Issue) -> str:
        """All that the bot's comments there now say."""
        return "\n\n".join(comment.body for comment in self.bot_comments(issue))
