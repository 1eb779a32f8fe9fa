"""What `init` learns of a repository's habits: from the checkout, and from GitHub if there is a token."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mergebot.core.config import merge_rules
from mergebot.core.config.globs import matches
from mergebot.core.config.settings import ReleaseNotes, Settings
from mergebot.core.text import code, codes, count
from mergebot.errors import MergebotError
from mergebot.flows.context import Reader
from mergebot.git import checkout as git_checkout
from mergebot.setup import labeler, probot
from mergebot.setup.files import Files
from mergebot.setup.init import Checkout
from mergebot.setup.names import RecentCi

_RELEASE_WORD = r"(?:releases?|rel|stable|maint|maintenance|support|lts)[/_-]"
_RELEASE_BRANCH = re.compile(
    rf"({_RELEASE_WORD})v?\d+(?:[._-](?:\d+|x))*|v?\d+(?:\.(?:\d+|x))+(?:-stable|-maintenance)?|\d+-\d+-stable", re.I
)
_RELEASE_FILTER = re.compile(rf"({_RELEASE_WORD})\*+", re.I)
_CLA = re.compile(r"\b(?:easy)?cla(?:assistant|bot)?\b", re.I)
_CLA_ACTION = re.compile(r"(?:contributor-assistant|cla-assistant)/", re.I)
_CLA_LABEL = re.compile(r"cla[ :_-]*(?:signed|yes)", re.I)
_NOTES_PREFIX = re.compile(r"(?:release[ _-]?notes?|rel-?notes?|changelog) ?[:/-](?=.)", re.I)
_NOTES = r"(?:release[ _-]?notes?|rel-?notes?|changelog|news)"
_EXEMPT = re.compile(
    rf"(?:.*[:/] ?)?not[ -]user[ -]facing|ignore-for-release|(?:skip|no)[ :/_-]+{_NOTES}(?:[ _-](?:needed|required))?"
    rf"|{_NOTES}[ :/_-]+(?:none|skip|no|ignore|not[ _-](?:needed|required))",
    re.I,
)
_ABOUT_A_NOTE = re.compile(r"(?:needed|required|missing|todo|done|label)\b", re.I)  # its state, which is no heading


@dataclass(frozen=True)
class Seen:
    """What only GitHub shows."""

    labels: Sequence[str]
    checks: Sequence[set[str]]  # the names of each recent pull request's checks


@dataclass(frozen=True)
class Habits:
    branches: Sequence[str]
    cla: str | None
    cla_label: str
    notes_prefix: str | None
    exempt: Sequence[str]
    by_path: Mapping[str, Sequence[str]]
    ciflow: Sequence[str]
    left_out: Sequence[str]  # a sentence for each thing that could not be carried over


def on_github(ctx: Reader) -> Seen:
    recent = RecentCi.read(ctx).pulls.values()
    return Seen(ctx.label_names(), [{job.name for run in runs for job in run.jobs} for runs in recent])


def learn(checkout: Checkout, files: Files, seen: Seen | None, trial: bool) -> Habits:
    theirs = probot.read(checkout)
    path = theirs.labeler or labeler.PATH
    try:
        rules = checkout.mapping(path)
        by_path, left_out = labeler.convert(rules, path)
    except MergebotError as error:
        rules, by_path, left_out = {}, {}, [f"Not carried over: {error}"]
    if trial and theirs.ciflow:
        left_out.append("A trial pushes no tags, so `ciflow_push_tags` waits for `mergebot init --full`.")
    labels = seen.labels if seen else list(rules)
    return Habits(
        branches=_release_branches(git_checkout.remote_branches(), files),
        cla=_cla_among(seen.checks) if seen and seen.checks else _cla_in_files(checkout, files),
        cla_label=next(filter(_CLA_LABEL.fullmatch, labels), "CLA Signed"),
        notes_prefix=_notes_prefix(labels),
        exempt=sorted(filter(_EXEMPT.fullmatch, labels)),
        by_path=by_path,
        ciflow=() if trial else theirs.ciflow,
        left_out=[*theirs.left_out, *left_out],
    )


def _release_branches(names: Sequence[str], files: Files) -> list[str]:
    """Gives a glob only where it takes in no other branch, since the bot lands on whatever it matches."""
    releases = {name: found[1] for name in names if name != files.trunk and (found := _RELEASE_BRANCH.fullmatch(name))}
    others = [name for name in names if name not in releases]
    # A clone of one branch shows no others, but its CI may name them.
    triggers = [trigger for ci in files.on_pulls for trigger in ci.triggers.values()]
    filters = [pattern for trigger in triggers for pattern in trigger.filters.get("branches", ())]
    stems = [
        *filter(None, releases.values()),
        *(found[1] for found in map(_RELEASE_FILTER.fullmatch, filters) if found),
    ]
    globs = [f"{stem}*" for stem in dict.fromkeys(stems) if not any(matches(name, [f"{stem}*"]) for name in others)]
    return [*globs, *(name for name in releases if not matches(name, globs))]


def _cla_among(checks: Sequence[set[str]]) -> str | None:
    """Every merge will wait for it, so most recent pull requests must have it."""
    found = Counter(name for names in checks for name in sorted(names) if _CLA.search(name))
    return next((name for name, times in found.most_common(1) if 2 * times > len(checks)), None)


def _cla_in_files(checkout: Checkout, files: Files) -> str | None:
    for workflow in files.on_pulls:
        for job in workflow.jobs.values():
            if "${{" not in job.name and any(_CLA_ACTION.match(step.uses) for step in job.steps):
                return f"{workflow.name} / {job.name}"
    with contextlib.suppress(MergebotError):  # `check-config` and `doctor` report a faulty file
        rules = merge_rules.load(checkout.read(merge_rules.PATH)) if checkout.has(merge_rules.PATH) else ()
        if name := _cla_among([set(rule.mandatory_checks_name) for rule in rules]):
            return f"*{name}*"  # a rule gives a part of the name
    return None


def _notes_prefix(labels: Sequence[str]) -> str | None:
    """One label alone is no set of headings, unless it has the bot's own prefix."""
    found = filter(None, (_NOTES_PREFIX.match(label) for label in labels if not _EXEMPT.fullmatch(label)))
    headings = (each for each in found if not _ABOUT_A_NOTE.match(each.string[each.end() :].strip()))
    for prefix, times in Counter(heading[0] for heading in headings).most_common(1):
        if times > 1 or prefix.casefold() == ReleaseNotes().prefix:
            return prefix
    return None


def summary(settings: Settings) -> Iterator[str]:
    """Says what was learned, so that a wrong guess is seen."""
    if settings.branches:
        yield f"Release branches: {codes(settings.branches)}."
    if settings.checks.cla:
        yield f"CLA check: {codes(settings.checks.cla)}, with the label {codes(settings.labels.by_check)}."
    notes = settings.release_notes
    if notes.required:
        exempt = f", or {codes(notes.exempt)}" if notes.exempt else ""
        yield f"A merge needs a label that starts with {code(notes.prefix)}{exempt}."
    else:
        yield "No release-notes label is required. `release_notes.required` changes that."
    if settings.labels.by_path:
        yield f"Labels by path: {count(len(settings.labels.by_path), 'label')}."
    if settings.ciflow.labels:
        yield f"Labels that start CI: {codes(settings.ciflow.labels, 5)}."
