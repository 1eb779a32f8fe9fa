"""What the bot says about labels, subscribers and linked work."""

from collections.abc import Sequence

from mergebot.core.commands.parser import quote, spell
from mergebot.core.decision import Blocker
from mergebot.core.labels import UnknownLabel
from mergebot.core.text import code, codes, pulls
from mergebot.replies.commands import _to_paste
from mergebot.replies.common import blocker_list


def cc(names: Sequence[str], labels: Sequence[str]) -> str:
    """The names come from the settings, which allow nothing but names."""
    return f"cc {' '.join(f'@{name}' for name in names)}, for {codes(labels)}."


def labels_missing(names: Sequence[str]) -> str:
    return f"The settings would add {codes(names)} here, but the repository has no such label. Create it."


def cancel_instead(label: str, handle: str) -> str:
    return f"{code(label)} marks a waiting merge. To stop it, comment {code(f'@{handle} cancel')}. Nothing changed."


def ci_labels_need_write(names: Sequence[str]) -> str:
    return f"{codes(names)} starts CI with the repository's secrets, so adding it needs write access. Nothing changed."


def ci_not_started(names: Sequence[str]) -> str:
    return (
        f"{codes(names)} has not started CI on this head, because no writer has vouched for it. "
        "A writer can take the label off and add it again."
    )


def tag_failed(tag: str, why: str) -> str:
    return f"I could not set the tag {code(tag)}: {code(why)}"


def labelled(names: Sequence[str], removed: bool, numbers: Sequence[int]) -> str:
    where = f" {'from' if removed else 'to'} {pulls(numbers)}" if len(numbers) > 1 else ""
    return f"{'Removed' if removed else 'Added'} {codes(names, 30)}{where}."


def no_stack(why: Blocker) -> str:
    return f"I cannot tell which pull requests are in this stack, so I changed nothing.\n\n{blocker_list([why])}"


def unknown_labels(found: Sequence[str | UnknownLabel], remove: bool, stack: bool, handle: str) -> str:
    unknown = [each for each in found if isinstance(each, UnknownLabel)]
    text = " ".join(map(str, unknown[:10])) + " I changed nothing."
    if not all(each.nearest for each in unknown):
        return f"{text} I create no labels: someone with write access can."
    names = [quote(each if isinstance(each, str) else each.nearest[0], always=True) for each in found]
    verb = spell("unlabel" if remove else "label", {"stack": stack})
    return f"{text} Try:\n\n{_to_paste(' '.join([verb, *names]), handle)}"


def labels_not_allowed(names: Sequence[str], is_author: bool) -> str:
    own = " As the author you may set release-notes labels, and those in `labels.open`." if is_author else ""
    return f"{codes(names)} needs triage or write access, so I changed nothing.{own}"


def labels_reserved(names: Sequence[str]) -> str:
    return f"I add {codes(names)} myself, to show where a merge stands, so I changed nothing."
