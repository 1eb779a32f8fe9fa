"""Whether CI runs wherever the bot needs results."""

from collections.abc import Iterator, Sequence

from mergebot.core.text import code, codes
from mergebot.core.workflows import Occasion, Workflow, candidates, probing
from mergebot.setup import cancelling, gaps, publishing
from mergebot.setup.files import STACK_BASES, Files
from mergebot.setup.findings import Finding, fault, ok, warning
from mergebot.setup.gaps import Gap, Lack, Survey

_EDIT = "`mergebot init --edit-workflows` does it."


def of_ci(files: Files, uses_ghstack: bool, uses_merge_queue: bool = False) -> Iterator[Finding]:
    survey = gaps.survey(files)
    yield from _on_trunk(files, survey)
    if not files.advises:
        yield from _on_stacks(files, survey, uses_ghstack)
        yield from _on_candidates(files, survey)
        yield from _on_probes(files)
    elif uses_merge_queue:
        yield from _findings(
            survey.of(Lack.MERGE_GROUPS),
            "GitHub's merge queue does not start {}, so a merge group can wait for its check in vain.",
            "Add a `merge_group` trigger.",
        )
    yield from _findings(
        survey.of(Lack.ALL_LEGS),
        "In {}, a failure cancels the other legs of its matrix, so it blocks merges even if trunk has it too.",
        "Set `fail-fast: false` under `strategy`.",
    )
    yield from cancelling.groups(files)
    yield from cancelling.own_label(files)


def _findings(found: Sequence[Gap], text: str, fix: str, stops_merges: bool = False) -> Iterator[Finding]:
    """Gives one finding for all that `init` can edit, and one for each obstacle. `{}` in `text` takes the files."""
    for obstacle, advice in dict.fromkeys((gap.obstacle, gap.advice) for gap in found):
        paths = dict.fromkeys(gap.workflow.path for gap in found if (gap.obstacle, gap.advice) == (obstacle, advice))
        how = f"`init` leaves that to you: {obstacle}. {advice}".strip() if obstacle else _EDIT
        yield fault(stops_merges, text.replace("{}", codes(paths), 1), f"{fix} {how}")


def _on_trunk(files: Files, survey: Survey) -> Iterator[Finding]:
    trunk = code(files.trunk)
    text = f"{{}} has no run on {trunk} as a baseline, so no failure there is excused."
    yield from _findings(survey.of(Lack.TRUNK), text, f"Add a `push` trigger for {trunk}.")
    if files.on_pulls and not survey.of(Lack.TRUNK):
        rest = [ci.path for ci in files.on_pulls if not files.workflows.is_due(ci, files.trunk_push)]
        but = f", except {codes(rest)}, which may need a pull request and must always pass" if rest else ""
        yield ok(f"Each pull request workflow runs on {trunk} too{but}.")


def _on_stacks(files: Files, survey: Survey, uses_ghstack: bool) -> Iterator[Finding]:
    found = survey.of(Lack.STACKS)
    # A candidate's results stand in, if it has any.
    queued = files.settings.queue.always and all(files.candidate.starts(gap.workflow) for gap in found)
    effect = "are first tested in the queue" if queued else "are refused"
    yield from _findings(
        found,
        f"A branch filter keeps {{}} from ghstack's pull requests, so those {effect}.",
        f"Add {code(STACK_BASES)} to `branches` under `pull_request`.",
        stops_merges=uses_ghstack and not queued,
    )
    if skipped := [name for ci in files.awaited for name in _left_out(files, ci, files.stacked_pull)]:
        yield fault(
            uses_ghstack and not queued,
            f"An `if:` on the base keeps {codes(skipped)} from ghstack's pull requests, so those {effect}.",
            "Let it hold where `startsWith(github.base_ref, 'gh/')`.",
        )
    elif files.on_pulls and not found:
        yield ok(f"CI runs on {code(STACK_BASES)} bases.")


def _on_candidates(files: Files, survey: Survey) -> Iterator[Finding]:
    if found := list(_candidate_faults(files, survey)):
        yield from found
    elif files.on_pulls:
        yield ok("Candidates run each workflow that the queue needs.")


def _on_probes(files: Files) -> Iterator[Finding]:
    """Only of the workflows that test changes: nobody wants a probe to run a deployment."""
    if files.settings.trunk.on_break == "ignore":
        return
    push = files.trunk_push
    on_trunk = [ci for ci in files.on_pulls if files.workflows.is_due(ci, push)]
    probed = [ci for ci in on_trunk if probing.starts_on_a_probe(files.workflows, ci, push)]
    unlike = [f"{ci.name} / {key[0]}" for ci in probed for key in probing.unlike_on_a_probe(files.workflows, ci, push)]
    filtered = [ci.path for ci in probed if {"paths", "paths-ignore"} & ci.triggers["push"].filters.keys()]
    effect = "so the bot can name a culprit there only if it was pushed alone"
    if left_out := [ci.path for ci in on_trunk if ci not in probed]:
        fix = f"Run it on pushes to {code(candidates.BRANCHES)}, in a `concurrency` group that is not trunk's."
        yield warning(f"Probes cannot run {codes(left_out)}, {effect}.", fix)
    if unlike:
        fix = f"If it tests the code, let the `if:` hold for {code(candidates.BRANCHES)} too."
        yield warning(f"An `if:` keeps a probe from running all of {codes(sorted(set(unlike)))}, {effect}.", fix)
    if filtered:
        text = f"A probe brings no new commit, so the `paths` filter of {codes(filtered)} may keep it from starting."
        yield warning(text, "Take the filter off the `push` trigger.")
    if on_trunk and not (left_out or unlike or filtered):
        yield ok("Probes can run each workflow that tests trunk.")


def _candidate_faults(files: Files, survey: Survey) -> Iterator[Finding]:
    queued, needed = files.settings.queue.always, gaps.needed(files)
    effect = "nothing leaves the queue" if queued else "`merge -l` and the queue cannot work"
    pushes = f"Pushes to {code(candidates.BRANCHES)} do not start {{}}"
    add = f"Add {code(candidates.BRANCHES)} to `branches` under `push`."
    unstarted = [need.workflow for need in needed if need.lacks_trigger]
    owed = [gap for gap in survey.of(Lack.QUEUE) if gap.workflow in unstarted]
    yield from _findings(owed, f"{pushes}, so {effect}.", add, queued)
    unasked = [gap for gap in survey.of(Lack.QUEUE) if gap.workflow not in unstarted]
    yield from _findings(unasked, f"{pushes}, so a candidate can land without those tests.", add)
    for need in needed:
        path = code(need.workflow.path)
        if need.skipped_jobs:
            fix = f"Let it hold where {code(f'startsWith(github.ref_name, {candidates.PREFIX!r})')}."
            if any(publishing.ever_publishes(need.workflow.jobs[id_]) for id_ in need.skipped_jobs):
                fix = "Move what deploys or publishes to a workflow of its own, and list that under `checks.ignored`."
            yield fault(
                queued, f"An `if:` keeps {codes(need.skipped_jobs)} in {path} from candidates, so {effect}.", fix
            )
        if _paths(need.workflow, "push") not in ({}, _paths(need.workflow, "pull_request")) and (
            files.pull.starts(need.workflow)
        ):
            is_required = any(candidates.may_report(need.workflow, glob) for glob in files.settings.checks.required)
            yield fault(
                queued and is_required,
                f"{path} filters paths differently for pushes, so a candidate may not start it.",
                "Give `push` the same path filter as `pull_request`.",
            )
    named = [gap.workflow for gap in survey.of(Lack.QUEUE)] + [need.workflow for need in needed if need.skipped_jobs]
    if left_out := [name for ci in files.awaited if ci not in named for name in _not_on_candidates(files, ci)]:
        yield warning(
            f"Candidates do not run {codes(left_out)}, so they can land without those tests.",
            f"If they test the code, let pushes to {code(candidates.BRANCHES)} run them.",
        )
    elif files.on_pulls and not named and not any(files.workflows.is_due(ci, files.candidate) for ci in files.watched):
        yield fault(queued, f"No workflow runs on candidates, so {effect}.", add)


def _paths(ci: Workflow, event: str) -> dict[str, Sequence[str]]:
    filters = ci.triggers[event].filters if event in ci.triggers else {}
    return {key: patterns for key, patterns in filters.items() if key.startswith("paths")}


def _not_on_candidates(files: Files, ci: Workflow) -> list[str]:
    return _left_out(files, ci, files.candidate if files.candidate.starts(ci) else None)


def _left_out(files: Files, ci: Workflow, elsewhere: Occasion | None) -> list[str]:
    """Names the jobs that test the code of a pull request against trunk, and do not run on the other occasion."""
    if not files.pull.starts(ci):
        return []
    there = {job.key for job in files.jobs(ci, elsewhere)} if elsewhere else set()
    tests = [job for job in files.jobs(ci, files.pull) if job.key not in there and gaps.tests_code(job)]
    ids = [job.key[0] for job in tests if not publishing.ever_publishes(job.definition)]
    return [f"{ci.name} / {id_}" for id_ in dict.fromkeys(ids)]
