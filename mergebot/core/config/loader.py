"""Turns the files that a repository has into its settings and its merge rules."""

from collections.abc import Mapping

from mergebot.core.config import merge_rules, settings
from mergebot.core.config.merge_rules import MergeRule
from mergebot.core.config.settings import Settings
from mergebot.core.config.yamlfile import BadFile

# Each file that the bot reads, and the wrong name that people give it.
WRONG_NAMES = {settings.PATH: settings.MISNAMED, merge_rules.PATH: merge_rules.MISNAMED}

# The text of each file that exists, by path. It is None if the file cannot be had whole as text.
ConfigTexts = Mapping[str, str | None]


def settings_in(files: ConfigTexts) -> tuple[Settings, BadFile | None]:
    """Gives the sound part of the settings, and what is wrong with the rest."""
    try:
        return settings.load(_text_of(files, settings.PATH)), None
    except BadFile as error:
        return settings.salvage(files.get(settings.PATH) or ""), error


def rules_in(files: ConfigTexts) -> tuple[MergeRule, ...]:
    """Gives the merge rules. Raises BadFile."""
    return merge_rules.load(_text_of(files, merge_rules.PATH))


def _text_of(files: ConfigTexts, path: str) -> str:
    """Gives a file's text, which is empty if there is no such file. Raises BadFile."""
    if WRONG_NAMES[path] in files:
        raise BadFile(WRONG_NAMES[path], [f" is not read: name it `{path}`."])
    text = files.get(path, "")
    if text is None:
        raise BadFile(path, [" is too long, or not UTF-8 text. Save it as UTF-8."])
    return text
