"""Reads workflow files from git."""

from collections.abc import Iterable, Mapping

from mergebot.core import workflows
from mergebot.core.workflows import FOLDER, Workflow, Workflows
from mergebot.flows.context import Reader
from mergebot.git import history


def blobs_at(ctx: Reader, sha: str) -> dict[str, str]:
    """Gives the blob of each workflow file of a commit, by path. The bot's own are left out."""
    files = history.files_in(ctx.clone, sha, FOLDER)
    paths = [path for path in files if path.endswith((".yml", ".yaml")) and not ctx.own.is_workflow(path)]
    return {path: files[path] for path in paths}


def at(ctx: Reader, sha: str) -> Workflows:
    return ctx.remember(("workflows", sha), lambda: Workflows(filter(None, _parsed(ctx, blobs_at(ctx, sha)).values())))


def with_files_of(ctx: Reader, others: Workflows, sha: str, paths: Iterable[str]) -> Workflows:
    """Gives `others`, with the workflow files among `paths` as the commit has them."""
    wanted = [path for path in paths if path.startswith(f"{FOLDER}/")]
    if not wanted:
        return others
    blobs = blobs_at(ctx, sha)
    there = _parsed(ctx, {path: blobs[path] for path in wanted if path in blobs})
    return others.with_files({path: there.get(path) for path in wanted})


def _parsed(ctx: Reader, blobs: Mapping[str, str]) -> dict[str, Workflow | None]:
    texts = history.texts(ctx.clone, list(blobs.values()))
    return {path: workflows.parse(path, text) for path, text in zip(blobs, texts, strict=True)}
