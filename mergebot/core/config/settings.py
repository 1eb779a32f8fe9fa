"""`.github/mergebot.yml`. The JSON Schema and the reference in docs/ are generated from these models."""

import contextlib
import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from mergebot.core.config import paths, yamlfile
from mergebot.core.config.globs import matches
from mergebot.core.config.yamlfile import BadFile, OneOrMany, Section
from mergebot.core.text import code

PATH = ".github/mergebot.yml"
MISNAMED = ".github/mergebot.yaml"  # ignoring it would silently give the defaults
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _text(value: str) -> str:
    if not value.strip():
        raise ValueError("should not be empty")
    return value.strip()


def _login(value: str) -> str:
    login = value.strip().removeprefix("@")
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+|\[bot\])?", login):
        raise ValueError(f"should be a name on GitHub; it is {code(value)}")
    return login


def _regex(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"holds {code(value)}, which is no regular expression: {code(str(error))}") from None
    return value


def parse_duration(value: str) -> timedelta:
    """Raises ValueError."""
    words = value.lower().replace(" ", "")
    if not re.fullmatch(r"(\d{1,5}[smhd]){1,4}", words) or not re.search("[1-9]", words):
        raise ValueError(f"should be a time such as `90m`, `6h` or `2d`; it is {code(value)}")
    return timedelta(seconds=sum(int(n) * _UNITS[unit] for n, unit in re.findall(r"(\d+)(\D)", words)))


def _duration(value: object) -> str:
    parse_duration(str(value))
    return str(value)


Text = Annotated[str, AfterValidator(_text)]
Login = Annotated[str, AfterValidator(_login)]
Regex = Annotated[str, AfterValidator(_regex)]
PathPattern = Annotated[Text, AfterValidator(paths.check)]
Duration = Annotated[str, BeforeValidator(_duration)]


class Approvals(Section):
    count: int = Field(default=1, ge=0, le=20, description="Approvals that each pull request needs from writers.")
    same_change_only: bool = Field(
        default=False,
        description="Count an approval only while the change is the one approved. Always so for outside authors.",
    )


class ReleaseNotes(Section):
    required: bool = Field(default=True, description="Each pull request needs a release-notes label or an exempt one.")
    prefix: Text = Field(default="release notes:", description="What the names of release-notes labels start with.")
    exempt: OneOrMany[Text] = Field(
        default=["topic: not user facing"], description="Labels for changes that need no note."
    )

    def is_category(self, label: str) -> bool:
        return label.casefold().startswith(self.prefix.casefold())

    def is_exempt(self, label: str) -> bool:
        return label.casefold() in map(str.casefold, self.exempt)

    def accepts(self, label: str) -> bool:
        return self.is_category(label) or self.is_exempt(label)


class Checks(Section):
    required: OneOrMany[Text] = Field(default=[], description="Globs that must each match a job before a merge.")
    ignored: OneOrMany[Text] = Field(default=[], description="Jobs or workflows that the bot does not look at.")
    unstable: OneOrMany[Text] = Field(default=[], description="Jobs that are shown, but neither awaited nor blocking.")
    never_excuse: OneOrMany[Text] = Field(
        default=[], description="Jobs that block even if trunk fails in the same way."
    )
    cla: OneOrMany[Text] = Field(
        default=[], description="Checks that are required, never excused, and kept under `--force`."
    )
    excuse_untested: OneOrMany[Text] = Field(
        default=[], description="Jobs that may stay untested while trunk's own failure stops them."
    )
    max_excused: int = Field(
        default=10, ge=0, le=100, description="More excused jobs than this block. Jobs that fail alike count once."
    )
    max_age: Duration = Field(default="7d", description="How long a result counts, once trunk has moved since.")
    publish: bool = Field(default=False, description="Keep a check named `mergebot` that a ruleset can require.")
    retries: int = Field(
        default=1, ge=0, le=10, description="Re-runs of an infrastructure failure while a request waits."
    )
    timeout: Duration = Field(
        default="6h", description="How long a request waits for checks, freezes and queueing aside."
    )
    patterns: OneOrMany[Regex] = Field(
        default=[], description="Regular expressions for failure lines of your own tools."
    )

    @property
    def patience(self) -> timedelta:
        return parse_duration(self.timeout)

    @property
    def shelf_life(self) -> timedelta:
        return parse_duration(self.max_age)


class Labels(Section):
    open: OneOrMany[Text] = Field(default=[], description="Globs of labels that an author without access may set.")
    by_path: dict[Text, OneOrMany[PathPattern]] = Field(default={}, description="Label: path patterns that add it.")
    by_title: dict[Text, OneOrMany[Regex]] = Field(
        default={}, description="Label: regular expressions for titles that add it."
    )
    by_check: dict[Text, Text] = Field(default={}, description="Label: a glob of the check whose pass keeps it on.")
    cc: dict[Text, OneOrMany[Login]] = Field(default={}, description="Label: people and teams to mention once.")
    merging: Text = Field(default="merging", description="The bot's label for a waiting request.")
    merged: Text = Field(default="Merged", description="The bot's label for a landed pull request.")
    reverted: Text = Field(default="Reverted", description="The bot's label for a reverted pull request.")

    @property
    def own(self) -> tuple[str, ...]:
        return self.merging, self.merged, self.reverted


class Ciflow(Section):
    labels: OneOrMany[Text] = Field(
        default=[], description="Globs of labels that start CI, through a tag `LABEL/NUMBER` that follows the head."
    )
    on_merge: dict[Text, Annotated[OneOrMany[Text], Field(min_length=1)]] = Field(
        default={}, description="Label: globs of its jobs. `merge` adds the label and waits for those jobs."
    )

    def starts_ci(self, label: str) -> bool:
        return matches(label, [*self.labels, *self.on_merge])


class Codev(Section):
    check: Text | None = Field(default=None, description="The check that reports on a linked internal review.")


class LandingSettings(Section):
    method: Literal["auto", "push", "none"] = Field(
        default="auto",
        description="`auto` squash-merges a lone ordinary pull request through GitHub; `push` always pushes; "
        "with `none` the bot only advises.",
    )
    authors: OneOrMany[Login] = Field(
        default=[], description="Accounts, such as `dependabot[bot]`, whose pull requests land when ready, unasked."
    )

    def lists(self, login: str) -> bool:
        return login.casefold() in map(str.casefold, self.authors)


class Queue(Section):
    always: bool = Field(default=False, description="Test every request on a candidate before it lands.")
    parallel: int = Field(default=5, ge=1, le=50, description="Candidates that run at once.")
    batch: int = Field(default=1, ge=1, le=50, description="Requests that each candidate may add.")


class TrunkSettings(Section):
    on_break: Literal["ignore", "report", "revert"] = Field(
        default="ignore",
        description="`report` finds the change that broke trunk and tracks flaky tests; `revert` also reverts it.",
    )
    probes: int = Field(default=4, ge=1, le=50, description="Extra CI runs that the search may have going at once.")
    max_reverts: int = Field(default=3, ge=0, le=100, description="Reverts that the bot may make by itself in a day.")


class Settings(Section):
    handles: OneOrMany[Login] = Field(
        default=["mergebot", "bot"], description="Names it answers to, besides the App's own."
    )
    branches: OneOrMany[Text] = Field(default=[], description="Globs of trunks besides the default branch.")
    stable_branch: Text | None = Field(default=None, description="A branch that follows the newest green trunk commit.")
    approvals: Approvals = Approvals()
    release_notes: ReleaseNotes = ReleaseNotes()
    checks: Checks = Checks()
    labels: Labels = Labels()
    ciflow: Ciflow = Ciflow()
    codev: Codev = Codev()
    landing: LandingSettings = LandingSettings()
    bots: OneOrMany[Login] = Field(default=[], description="Other bots whose commands count as a writer's.")
    queue: Queue = Queue()
    trunk: TrunkSettings = TrunkSettings()
    links: dict[Text, Text] = Field(
        default={}, description="Title: URL for the status comment. `{number}`, `{head}` and `{repo}` are filled in."
    )

    def trusts_bot(self, login: str) -> bool:
        return login.casefold() in (f"{name.removesuffix('[bot]')}[bot]".casefold() for name in self.bots)


def load(text: str, name: str = PATH) -> Settings:
    """Raises BadFile."""
    return yamlfile.load(name, text, Settings, {})


def salvage(text: str) -> Settings:
    """The sound sections of a faulty file, so that the bot still hears its name and can say what is wrong."""
    sound = {}
    with contextlib.suppress(BadFile):
        given, _ = yamlfile.parse(PATH, text)
        for key, value in given.items() if isinstance(given, dict) else ():
            with contextlib.suppress(ValidationError):
                Settings.model_validate({key: value})
                sound[key] = value
    return Settings.model_validate(sound)
