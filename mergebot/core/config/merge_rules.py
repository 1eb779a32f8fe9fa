"""`.github/merge_rules.yaml`, in PyTorch's format: who may approve changes to which paths."""

import functools
from collections.abc import Sequence

from pydantic import Field

from mergebot.core.config import paths, yamlfile
from mergebot.core.config.settings import Login, PathPattern, Text
from mergebot.core.config.yamlfile import OneOrMany, Section

PATH = ".github/merge_rules.yaml"
MISNAMED = ".github/merge_rules.yml"  # ignoring it would silently let any writer approve anything
ANY = "any"  # as an approver: any writer


class MergeRule(Section):
    name: Text
    patterns: OneOrMany[PathPattern] = Field(min_length=1)
    approved_by: OneOrMany[Login]  # may be empty, but not left out: that would open the paths by an oversight
    mandatory_checks_name: OneOrMany[Text] = Field(default=[])
    ignore_flaky_failures: bool = True

    @property
    def admits_any_writer(self) -> bool:
        return ANY in map(str.lower, self.approved_by)

    @property
    def named(self) -> list[str]:
        """The logins and teams among its approvers. `any` is no login, though an account may have that name."""
        return [name for name in self.approved_by if name.lower() != ANY]


@functools.lru_cache(64)
def load(text: str, name: str = PATH) -> tuple[MergeRule, ...]:
    """Raises BadFile."""
    return tuple(yamlfile.load(name, text, OneOrMany[MergeRule], []))


def covering(rules: Sequence[MergeRule], changed: Sequence[str]) -> list[MergeRule]:
    return [rule for rule in rules if paths.covers_all(rule.patterns, changed)]


def closest(rules: Sequence[MergeRule], changed: Sequence[str]) -> tuple[MergeRule, list[str]]:
    """The rule that covers the most of the paths, and those that it leaves out."""
    rule, covered = max(((rule, paths.covered(rule.patterns, changed)) for rule in rules), key=lambda it: len(it[1]))
    return rule, sorted(set(changed) - set(covered))
