"""Check suites, workflow runs, their jobs, and commit statuses."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mergebot.sandbox import payloads
from mergebot.sandbox.model import Account, Job, Json, Refusal, Repo, Status, Suite, iso


@dataclass(frozen=True)
class Result:
    """How a job ends. No conclusion means that it is still running, and no log that the log has expired."""

    conclusion: str | None
    log: str | bytes | None = ""


def _announce_suite(suite: Suite, action: str) -> None:
    hub, sender = suite.repo.hub, suite.app.bot
    suite.updated_at = hub.clock.now()
    if suite.workflow:
        workflow = {"id": suite.repo.workflow_ids[suite.path], "name": suite.workflow, "path": suite.path}
        hub.emit("workflow_run", suite.repo, sender, action=action, workflow_run=payloads.run(suite), workflow=workflow)
    if action == "completed":
        hub.emit("check_suite", suite.repo, sender, action=action, check_suite=payloads.suite(suite))


def start_suite(repo: Repo, sha: str, branch: str | None, event: str, app: str, workflow: str | None) -> Suite:
    hub, now = repo.hub, repo.hub.clock.now()
    suite = hub.keep(Suite(repo, hub.app_named(app), sha, branch, event, workflow, now, now))
    if workflow:
        suite.path = f".github/workflows/{re.sub(r'[^a-z0-9]+', '-', workflow.lower())}.yml"
        repo.workflow_ids.setdefault(suite.path, suite.id)
        repo.runs[suite.run_id] = suite
        suite.number = len(repo.runs)
    repo.suites.setdefault(sha, []).append(suite)
    _announce_suite(suite, "requested")
    return suite


def report(suite: Suite, results: Mapping[str, Result]) -> None:
    """Start or finish jobs by name."""
    hub, now = suite.repo.hub, suite.repo.hub.clock.now()
    running = {job.name: job for job in suite.jobs if not job.conclusion}
    jobs = []
    for name, result in results.items():
        job = running.get(name) or hub.keep(Job(suite, name, suite.attempt, now))
        if name not in running:
            suite.jobs.append(job)
        job.conclusion, job.log, job.completed_at = result.conclusion, result.log, now if result.conclusion else None
        jobs.append(job)
    _announce_jobs(suite, jobs)
    if suite.conclusion:
        _announce_suite(suite, "completed")


def _announce_jobs(suite: Suite, jobs: Sequence[Job]) -> None:
    hub = suite.repo.hub
    suite.updated_at = hub.clock.now()
    whole = payloads.suite(suite)
    for job in jobs:
        run = payloads.job(job) | {"app": whole["app"], "check_suite": whole, "pull_requests": whole["pull_requests"]}
        action = "completed" if job.conclusion else "created"
        hub.emit("check_run", suite.repo, suite.app.bot, action=action, check_run=run)


def add_check(repo: Repo, sha: str, app: str, name: str) -> Job:
    """A check run made through the API joins the App's first suite on the commit, even if that is a workflow's."""
    suites = [suite for suite in repo.suites.get(sha, ()) if suite.app.slug == app]
    suite = suites[0] if suites else start_suite(repo, sha, None, "push", app, None)
    suite.jobs.append(repo.hub.keep(Job(suite, name, suite.attempt, repo.hub.clock.now())))
    return suite.jobs[-1]


def update_check(job: Job, given: Json) -> None:
    job.external_id, job.output = given.get("external_id", job.external_id), given.get("output", job.output)
    if given.get("conclusion"):
        job.conclusion, job.completed_at = given["conclusion"], job.suite.repo.hub.clock.now()
    _announce_jobs(job.suite, [job])
    if job.suite.conclusion and not job.suite.workflow:
        _announce_suite(job.suite, "completed")


def rerun(suite: Suite, only: Job | None = None, whole: bool = False) -> None:
    """One job, all that failed, or with `whole` all."""
    if not suite.conclusion:
        raise Refusal(403, "This workflow is already running")
    if only and only not in suite.latest:
        raise Refusal(403, "Only jobs from the current attempt can be re-run")
    failed = [job for job in suite.latest if whole or job.conclusion in ("failure", "cancelled", "timed_out")]
    failed = [job for job in failed if not job.external_id]
    jobs = [only] if only else failed
    if not jobs:
        raise Refusal(403, "This workflow run cannot be retried")
    suite.attempt += 1
    report(suite, {job.name: Result(None) for job in jobs})
    _announce_suite(suite, "in_progress")


def cancel(suite: Suite) -> None:
    if suite.conclusion:
        raise Refusal(409, "Cannot cancel a workflow run that is completed.")
    suite.stopped, suite.more_to_come = None if suite.jobs else "cancelled", False
    cancelled = Result("cancelled", "##[error]The operation was canceled.\n")
    report(suite, {job.name: cancelled for job in suite.latest if not job.conclusion})


def set_status(repo: Repo, sha: str, creator: Account, context: str, state: str, description: str) -> Status:
    status = repo.hub.keep(Status(context, state, description, creator, repo.hub.clock.now()))
    repo.statuses.setdefault(sha, {})[context] = status
    branches = [
        {"name": ref.removeprefix("refs/heads/"), "commit": {"sha": sha}}
        for ref, tip in repo.refs.items()
        if tip == sha and ref.startswith("refs/heads/")
    ]
    about = {"id": status.id, "sha": sha, "context": context, "state": state, "description": description}
    repo.hub.emit("status", repo, creator, **about, branches=branches)
    return status


def served_log(job: Job) -> bytes:
    """Text gets the byte-order mark and timestamps of a real download. Bytes are served as they are."""
    if isinstance(job.log, bytes):
        return job.log
    stamp = f"{iso(job.completed_at or job.started_at)}".replace("Z", ".0000000Z ")
    return ("\ufeff" + "".join(f"{stamp}{line}\n" for line in (job.log or "").splitlines())).encode()


def pytest_log(*failures: str, error: str = "AssertionError: assert 3 == 4", passed: int = 40) -> str:
    """A job that runs `pytest -q`, in which these tests (`test_x` or `tests/test_y.py::test_x`) fail."""
    tests = [name if "::" in name else f"tests/test_widgets.py::{name}" for name in failures]
    lines = ["##[group]Run pytest -q", "pytest -q", "shell: /usr/bin/bash -e {0}", "##[endgroup]"]
    lines.append(f"{'.' * passed + 'F' * len(tests):<73}[100%]")
    if not tests:
        return "\n".join([*lines, f"{passed} passed in 1.52s", "Cleaning up orphan processes"])
    lines.append(" FAILURES ".center(80, "="))
    for test in tests:
        file, _, name = test.partition("::")
        lines += [f" {name.replace('::', '.')} ".center(80, "_"), "", f"    def {name.split('::')[-1]}():"]
        lines += [">       check(widget)", f"E       {error}", "", f"{file}:12: {error.partition(':')[0]}"]
    lines.append(" short test summary info ".center(80, "="))
    lines += [f"FAILED {test} - {error}" for test in tests]
    lines += [f"{len(tests)} failed, {passed} passed in 1.52s", "##[error]Process completed with exit code 1."]
    return "\n".join([*lines, "Cleaning up orphan processes"])


def failing(*tests: str, error: str = "AssertionError: assert 3 == 4") -> Result:
    return Result("failure", pytest_log(*tests or ["test_widget"], error=error))


PASSING = Result("success", pytest_log())
RUNNING = Result(None)
