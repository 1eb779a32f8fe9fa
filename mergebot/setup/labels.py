"""The labels that the bot gives a meaning to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mergebot.core.breakage import NO_AUTOREVERT_LABEL
from mergebot.core.config.settings import Settings
from mergebot.core.labels import OWN_COLOURS, RELEASE_NOTES_COLOUR
from mergebot.core.text import code, codes
from mergebot.setup.findings import Finding, fault, ok, warning

_CREATE = "Run `mergebot init --labels`."
_FIRST = ("features", "fixes")  # headings for a repository that has none
_OWN = ("A merge is waiting; remove the label to cancel it", "Landed by mergebot", "Reverted by mergebot")
_SPECIAL = {
    "merge blocking": ("b60205", "An open issue with this label freezes merges"),
    "skipped": ("bfbfbf", "On an issue titled DISABLED <test>: that test's failures are excused"),
    "unstable": ("e99695", "On an issue titled UNSTABLE <job>: that job is ignored"),
    "release tracker": ("0e8a16", "The issue on which a release's cherry-picks are listed"),
}


@dataclass(frozen=True)
class WantedLabel:
    name: str
    colour: str
    description: str


_NO_AUTOREVERT = WantedLabel(NO_AUTOREVERT_LABEL, "fef2c0", "mergebot does not revert this pull request by itself")


def missing(settings: Settings, existing: Sequence[str]) -> list[WantedLabel]:
    notes, own, lands = settings.release_notes, settings.labels, settings.landing.method != "none"
    wanted = [
        *(map(WantedLabel, own.own, OWN_COLOURS, _OWN) if lands else ()),
        *(WantedLabel(name, *rest) for name, rest in _SPECIAL.items() if lands),
        *(WantedLabel(name, RELEASE_NOTES_COLOUR, "Needs no release note") for name in notes.exempt if notes.required),
        *([_NO_AUTOREVERT] if settings.trunk.on_break == "revert" else []),
        *(WantedLabel(name, "ededed", "") for name in _named(settings)),
    ]
    if notes.required and not any(map(notes.is_category, [*existing, *_named(settings)])):
        gap = " " * notes.prefix.endswith(":")
        wanted += [
            WantedLabel(f"{notes.prefix}{gap}{each}", RELEASE_NOTES_COLOUR, "A heading of the release notes")
            for each in _FIRST
        ]
    known = set(map(str.casefold, existing))
    return [label for name, label in {e.name.casefold(): e for e in wanted}.items() if name not in known]


def _named(settings: Settings) -> list[str]:
    rules = settings.labels
    return list(dict.fromkeys([*rules.by_path, *rules.by_title, *rules.by_check, *rules.cc]))


def check(settings: Settings, existing: Sequence[str]) -> Iterator[Finding]:
    """The bot creates its own labels and those for release notes when it first needs them."""
    notes, known = settings.release_notes, set(map(str.casefold, existing))
    if notes.required and not any(map(notes.is_category, [*existing, *_named(settings)])):
        yield fault(
            not notes.exempt,
            f"A merge needs a release-notes label, and no label starts with {code(notes.prefix)}.",
            f"{_CREATE} Or set `release_notes.required` to `false`.",
        )
    elif notes.required:
        yield ok("There are release-notes labels.")
    if absent := [name for name in _named(settings) if name.casefold() not in known and not notes.accepts(name)]:
        yield warning(f"The settings name labels that do not exist: {codes(absent)}.", f"Correct them. Or: {_CREATE}")
    if settings.landing.method == "none":
        return
    if settings.trunk.on_break == "revert" and NO_AUTOREVERT_LABEL not in known:
        yield warning(f"The label {code(NO_AUTOREVERT_LABEL)}, which stops a revert, does not exist yet.", _CREATE)
    if absent := [name for name in _SPECIAL if name not in known]:
        yield warning(f"These labels for issues do not exist yet: {codes(absent)}.", _CREATE)
    else:
        yield ok("The labels for freezes, disabled tests, unstable jobs and releases exist.")
