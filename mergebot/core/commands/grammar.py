"""The comment commands: their types, and the table that both the parser and the help text read."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    text: str
    quoted: bool = False


@dataclass(frozen=True)
class Merge:
    force: str | None = None  # the reason
    ignore_current: bool = False
    rebase: str | None = None  # the branch; empty for the default one
    land_checks: bool = False
    priority: bool = False
    when_ready: bool = False


@dataclass(frozen=True)
class Cancel:
    pass


@dataclass(frozen=True)
class Retry:
    pass


@dataclass(frozen=True)
class Label:
    words: tuple[Word, ...]
    stack: bool = False


@dataclass(frozen=True)
class Unlabel:
    words: tuple[Word, ...]
    stack: bool = False


@dataclass(frozen=True)
class Rebase:
    branch: str | None = None


@dataclass(frozen=True)
class Revert:
    message: str
    classification: str | None = None


@dataclass(frozen=True)
class CherryPick:
    onto: str
    classification: str | None = None
    fixes: str | None = None
    stack: bool = False


@dataclass(frozen=True)
class Status:
    pass


@dataclass(frozen=True)
class Help:
    verb: str | None = None


@dataclass(frozen=True)
class Mistake:
    problem: str  # Markdown
    corrected: str  # the line to paste, without the handle


Command = Merge | Cancel | Retry | Label | Unlabel | Rebase | Revert | CherryPick | Status | Help | Mistake


@dataclass(frozen=True)
class Option:
    """Fills the command's field of the same name."""

    long: str
    short: str | None
    help: str
    value: str | None = None  # its placeholder, if it takes a value
    bare: bool = False  # the value may be left out
    required: bool = False
    choices: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()

    @property
    def field(self) -> str:
        return self.long.removeprefix("--").replace("-", "_")

    @property
    def flag(self) -> str:
        return self.short or self.long

    @property
    def is_reason(self) -> bool:
        return self.value == "REASON"

    @property
    def usage(self) -> str:
        return self.flag + ("" if not self.value else f" [{self.value}]" if self.bare else f" {self.value}")


@dataclass(frozen=True)
class Verb:
    name: str
    make: Callable[..., Command]
    help: str
    who: str
    options: tuple[Option, ...] = ()
    takes_names: bool = False
    aliases: tuple[str, ...] = ()
    elsewhere: tuple[str, ...] = ()  # its names in other bots, which get the corrected line

    @property
    def usage(self) -> str:
        options = [option.usage if option.required else f"[{option.usage}]" for option in self.options]
        return " ".join([self.name, *options, *["NAME..."] * self.takes_names])


def _classification(*choices: str) -> Option:
    return Option("--classification", "-c", "Why it is needed.", "CLASS", choices=choices)


_LABELLERS = "triage and up; the author for release-notes labels and `labels.open`"
_WHOLE_STACK = Option("--stack", None, "The unlanded pull requests below this one too.")
VERBS = (
    Verb(
        "merge",
        Merge,
        "Land this pull request and the unlanded ones below it, once the gate passes.",
        "a writer, or the author of every pull request in the stack",
        (
            Option(
                "--force",
                "-f",
                "Writers: skip checks, labels, freezes and the queue. Approvals and the CLA still hold.",
                "REASON",
                excludes=("--ignore-current", "--land-checks", "--rebase", "--priority", "--when-ready"),
            ),
            Option(
                "--ignore-current",
                "-i",
                "Writers: waive the failures that exist now, and wait for the rest.",
                excludes=("--rebase",),
            ),
            Option("--rebase", "-r", "Rebase first, then wait for checks on the new heads.", "BRANCH", bare=True),
            Option("--land-checks", "-l", "Test the stack on top of trunk before it lands."),
            Option(
                "--when-ready",
                "-w",
                "Also wait, for up to 14 days, for approvals, labels, the end of a draft and resolved conversations.",
            ),
            Option("--priority", None, "Writers: go to the front of the queue."),
        ),
        elsewhere=("land", "ship", "squash"),
    ),
    Verb("cancel", Cancel, "End any waiting merge that includes this pull request.", "the author or a writer"),
    Verb(
        "retry",
        Retry,
        "Run this pull request's failed jobs again, three times for each head at most.",
        "the author or a writer",
        elsewhere=("rerun", "re-run", "retest"),
    ),
    Verb("label", Label, "Add labels. Works on issues too.", _LABELLERS, (_WHOLE_STACK,), takes_names=True),
    Verb("unlabel", Unlabel, "Remove labels. Works on issues too.", _LABELLERS, (_WHOLE_STACK,), takes_names=True),
    Verb(
        "rebase",
        Rebase,
        "Replay the pull request's own commits on the stable branch, or else on trunk.",
        "the author or a writer",
        (Option("--branch", "-b", "Rebase onto this branch instead.", "BRANCH"),),
    ),
    Verb(
        "revert",
        Revert,
        "Revert this pull request and every landed one that depends on it.",
        "a writer; where trunk requires review, one who wrote or approved all that it undoes, or a maintainer",
        (
            Option("--message", "-m", "What went wrong. It goes into each commit message.", "REASON", required=True),
            _classification("nosignal", "ignoredsignal", "landrace", "weird", "ghfirst"),
        ),
    ),
    Verb(
        "cherry-pick",
        CherryPick,
        "Open a pull request that takes this landed change to another branch.",
        "a writer",
        (
            Option("--onto", None, "The branch to take it to.", "BRANCH", required=True),
            _classification("regression", "critical", "fixnewfeature", "docs", "release"),
            Option("--fixes", None, "The issue that it fixes.", "URL"),
            Option("--stack", None, "Take the landed pull requests below it too, in order."),
        ),
        elsewhere=("backport",),
    ),
    Verb("status", Status, "Refresh the status comment.", "anyone", aliases=("drci",)),
    Verb("help", Help, "List the commands. `-h` on a command explains that one.", "anyone"),
)
