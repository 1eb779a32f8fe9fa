"""The `world` fixture: acme/widgets in the sandbox, with the bot running in process as an Action.

    def test_a_stack_lands_when_its_checks_finish(world):
        low, top = world.stack(2, ci=RUNNING)
        assert "Merge started" in world.say(top, "@mergebot merge")
        world.finish(low), world.finish(top), world.settle()
        assert world.landed() == [low, top]

People: alice (the usual author), bob (the usual approver) and carol write; maya maintains; ada is admin; tess triages;
anyone else, such as dave, only reads. Each verb moves the sandbox's clock on, so their order is never in doubt.

Verbs that change GitHub and do not run the bot (mergebot/sandbox/scenario.py):
    pull(title, files, fork=, base=)  chain(parts)  stack(parts, on=)    approved, labelled and green, unless given
                                                                         author=, body=, draft=, approved=, labels=, ci=
    amend(pull, files, force=)  rebase(pull)  retarget(pull, base)  press_merge(pull)  close(x)  reopen(x)
    commit(files, message, branch=, ci=)  settings(yaml)  branch(name, at)  delete_branch(name)
    approve(pull, by)  review(pull, state, by, body)  dismiss(review)  thread(pull)  lock(x, reason)  unlock(x)
    comment(x, body, by)  edit(comment or x, body)  delete(comment)  label(x, ...)  unlabel(x, ...)  issue(title)
    ci(on, jobs, workflow=, app=, stopped=)  finish(on, jobs)  rerun(run)  status(on, context, state)
        jobs: PASSING, RUNNING, failing("test_x"), Result("failure", log), "skipped", or a dict of these by job name
    mark_ready(pull)  grant(login, role)  team(slug, ...)  protect(checks=, approvals=, classic=, ...)
    clock.advance(seconds)  with clock.held(): ...
    repo.rejected_branches, .closing_keywords, .allow_squash, .private;  hub.quota;  hub.app.permissions
    hub.rename(repo, "owner/name")  hub.private_mode

Verbs that run the bot. Only the triggers of the bot's workflow start a run: a comment with a mention, finished CI,
a push to trunk (the bot's own too) and the end of a freeze. After anything else, such as an edit, use sweep().
    say(x, body, by)  comment and deliver; returns what the bot wrote there meanwhile. Earlier events are dropped.
    settle()          deliver the events that wait, until there are none; returns what the bot wrote anywhere
    sweep()           drop the events that wait, and run on the schedule; returns what the bot wrote anywhere
    run(event)        one run; `world.last_event` delivers the last one again
    cli("explain", pull, by=)  returns .code, .out, .err and .text (both); a pull request stands for its URL
    die_after(n)      the run that makes the nth write from now dies with it; `world.died` says whether one did

What came of it:
    landed()  log()  files()  sha()  said(x)  bot_comments(x)  x.state  x.label_names
    with world.requests() as sent: ...   each has .line, .kind, .is_api, .is_write

Faults, matched by a regex on a request's line ("^push", "^mutation.*addComment", "GET .*/logs"):
    sandbox.before(match, action)  sandbox.after(match, action)  sandbox.fail(match, status, applied=, times=, skip=)
    sandbox.fail_field(name)  sandbox.latency  hub.mutations_at_once  pull.mergeable_at  protect(unnamed_rules=)
    The bot's pauses before a retry take no real time; `world.slept` lists them.
"""

import contextlib
import functools
import io
import os
import sys
from typing import NamedTuple
from unittest import mock

from mergebot import action
from mergebot.cli import main
from mergebot.errors import MergebotError
from mergebot.github.client import Client
from mergebot.sandbox import Scenario
from mergebot.sandbox.model import Issue
from mergebot.sandbox.runner import SCHEDULE, Runner
from mergebot.sandbox.wire import json_reply


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


class World(Scenario):
    def __init__(self, sandbox, folder, name="acme/widgets", trunk="main"):
        super().__init__(sandbox, name, trunk)
        self.runner = Runner(self, folder)
        self.last_event = None
        self.died = False
        self.slept = []
        self._token = None

    def run(self, event=SCHEDULE):
        environment = os.environ | self.runner.environment(event)
        self.last_event, self._token = event, environment["GITHUB_TOKEN"]
        try:
            with self._no_sleeping():
                action.run(environment)
        except MergebotError:
            if environment["GITHUB_TOKEN"] in self.hub.tokens:
                raise

    def _no_sleeping(self):
        """The client's pauses between retries move the sandbox's clock, and are listed in `slept`."""

        def sleep(seconds):
            self.slept.append(seconds)
            self.clock.advance(seconds)

        return mock.patch.object(Client, "__init__", functools.partialmethod(Client.__init__, sleep=sleep))

    def die_after(self, writes):
        """The write takes effect, its reply is lost, and the run's token stops working, so it does nothing more."""

        def kill():
            del self.hub.tokens[self._token]
            self.died = True
            return json_reply({"message": "Bad credentials"}, 401)

        self.died = False
        return self.sandbox.after(lambda sent: sent.is_write and sent.token == self._token, kill, skip=writes - 1)

    def _written_during(self, work, issues):
        before = {comment: comment.body for issue in issues for comment in self.bot_comments(issue)}
        work()
        after = [comment for issue in issues for comment in self.bot_comments(issue)]
        return "\n\n".join(comment.body for comment in after if before.get(comment) != comment.body)

    def _deliver(self):
        for _ in range(20):
            events = self.runner.take_events()
            if not events:
                return
            for event in events:
                self.run(event)
        raise AssertionError("the bot keeps waking itself")

    def say(self, issue, body, by="alice"):
        self.runner.take_events()
        self.comment(issue, body, by)
        return self._written_during(self._deliver, [issue])

    def settle(self):
        return self._written_during(self._deliver, self.repo.issues.values())

    def sweep(self):
        self.runner.take_events()
        return self._written_during(self.run, self.repo.issues.values())

    def cli(self, *args, by="alice", env=None, stdin=""):
        """`by=None` has no token."""
        environment = self.sandbox.environment() | {"MERGEBOT_CACHE_DIR": str(self.runner.folder / "cli")}
        environment |= {"COLUMNS": "200"} | ({"GITHUB_TOKEN": self.hub.user_token(by)} if by else {}) | (env or {})
        argv = ["mergebot", *(arg.url if isinstance(arg, Issue) else str(arg) for arg in args)]
        out, err, code = io.StringIO(), io.StringIO(), 0
        with (
            self._no_sleeping(),
            mock.patch.dict(os.environ, environment),
            mock.patch.multiple(sys, argv=argv, stdout=out, stderr=err, stdin=io.StringIO(stdin)),
        ):
            try:
                main()
            except SystemExit as stop:
                code = stop.code or 0
        return Outcome(code, out.getvalue(), err.getvalue())

    @contextlib.contextmanager
    def requests(self):
        start, sent = len(self.sandbox.requests), []
        try:
            yield sent
        finally:
            sent += self.sandbox.requests[start:]
