"""`mergebot explain`: a dry run."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from mergebot.cli.common import PullArgument, RepoOption, console, name_pull, open_repo, plain

if TYPE_CHECKING:
    from rich.tree import Tree

    from mergebot.core.decision import Blocker, Decision, JobVerdict

_COLOURS = {"land": "green", "wait": "yellow", "hold": "yellow", "refuse": "red"}


def explain(
    pull: PullArgument,
    repo: RepoOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what a merge would do now, and write nothing. Exit 0 if it would land, 1 if not, 2 on an error."""
    from mergebot.core.decision import Outcome
    from mergebot.flows.context import Reader
    from mergebot.flows.evaluate.decide import evaluate

    where, number = name_pull(pull, repo)
    ctx: Reader = open_repo(where)
    decision = evaluate(ctx, ctx.pull(number))
    if as_json:
        print(json.dumps(_report(decision), indent=2))
    else:
        console().print(_tree(decision))
    raise typer.Exit(decision.outcome is not Outcome.LAND)


def _report(decision: "Decision") -> dict[str, object]:
    stack = decision.stack
    return {
        "decision": decision.outcome,
        "trunk": stack and stack.trunk,
        "stack": [{"pull": pull.number, "title": pull.title, "head": pull.head} for pull in stack.pulls]
        if stack
        else [],
        "landed": [each.pull for each in filter(None, stack.landed if stack else [decision.landing])],
        "blockers": [
            {key: getattr(each, key) for key in ("pull", "effect", "reason", "details", "remedy", "setting")}
            for each in decision.blockers
        ],
        "jobs": [
            {"pull": each.pull, "name": each.job.name, "verdict": each.verdict, "effect": each.effect}
            | {"url": each.job.url}
            | {"why": each.why, "signatures": each.signatures, "unexplained": each.unexplained}
            for each in decision.jobs
        ],
        "commits": [{"pull": each.pull, "message": each.message} for each in decision.built if each.commit],
    }


def _tree(decision: "Decision") -> "Tree":
    from rich.text import Text
    from rich.tree import Tree

    from mergebot.core.decision import Verdict
    from mergebot.core.text import count, one_line

    stack, outcome = decision.stack, decision.outcome
    verb = {"land": "join the queue" if decision.queued else "land", "wait": "wait", "refuse": "be refused"}[outcome]
    onto = f" onto {one_line(stack.trunk)}" if stack else ""
    tree = Tree(Text(f"A merge of #{decision.pull.number}{onto} would {verb}", f"bold {_COLOURS[outcome]}"))
    pulls = stack.pulls if stack else []
    for blocker in decision.blockers:
        if blocker.pull not in [pull.number for pull in pulls]:
            _add_blocker(tree, blocker)
    for landing in stack.landed if stack else ():
        tree.add(Text(f"#{landing.pull} has landed as {landing.commit.sha[:7]}", "dim"))
    for pull in pulls:
        node = tree.add(
            Text.assemble((f"#{pull.number} {one_line(pull.title)}", "bold"), (f"  {pull.head[:7]}", "dim"))
        )
        for blocker in decision.blockers:
            if blocker.pull == pull.number and not blocker.about_job:
                _add_blocker(node, blocker)
        jobs = [each for each in decision.jobs if each.pull == pull.number]
        for each in jobs:
            if each.verdict is not Verdict.PASSED:
                _add_job(node, each)
        if passed := sum(each.verdict is Verdict.PASSED for each in jobs):
            node.add(Text(f"{count(passed, 'job')} passed", "green"))
        for built in decision.built:
            if built.pull == pull.number:
                lines = [one_line(line, 2000) for line in built.message.rstrip().split("\n")]
                text = "\n".join(["commit message:", *lines]) if built.commit else "trunk has this change already"
                node.add(Text(text, "dim"))
    return tree


def _add_blocker(parent: "Tree", blocker: "Blocker") -> None:
    from rich.text import Text

    word = "blocks" if blocker.effect == "refuse" else "waits"
    setting = f" ({blocker.setting})" if blocker.setting else ""
    text = plain(f"{blocker.reason} {blocker.remedy}").rstrip()
    node = parent.add(Text.assemble((f"{word}: ", _COLOURS[blocker.effect]), text, (setting, "dim")))
    for detail in blocker.details:
        node.add(Text(plain(detail)))


def _add_job(parent: "Tree", each: "JobVerdict") -> None:
    from rich.text import Text

    from mergebot.core.text import one_line

    colour = "red" if each.blocks else "yellow" if each.verdict == "pending" else "cyan"
    text = f"{one_line(each.job.name)} {plain(f'{each.why} {each.excuse or each.remedy}')}"
    node = parent.add(Text.assemble((f"{each.verdict}: ", colour), text))
    for signature in each.failures:
        node.add(Text(one_line(signature)))
