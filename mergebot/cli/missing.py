"""`mergebot label --missing`: asks for a release-notes label, one pull request at a time."""

from collections.abc import Iterable, Sequence

from mergebot.core.text import codes, count, nearest, one_line
from mergebot.flows.context import Writer
from mergebot.flows.labels import command as labels_command
from mergebot.flows.release import notes
from mergebot.flows.release.notes_format import NotesEntry
from mergebot.github import releases
from mergebot.github.activity import Brief


def walk(ctx: Writer, span: tuple[str, str] | None) -> None:
    """Through the pull requests that landed in `span`, or else the open ones. Each answer takes effect at once."""
    if ctx.settings_error:
        raise ctx.settings_error
    settings = ctx.settings.release_notes
    lacking: Iterable[NotesEntry | Brief]
    if span:
        lacking = notes.read(ctx, *span).unlabelled
    else:
        lacking = [each for each in releases.open_pulls(ctx.api) if not any(map(settings.accepts, each.labels))]
    pulls = [(each.number, each) for each in lacking if each.number]
    if not pulls:
        return print("Every pull request has a release-notes label.")
    choices = [*sorted(filter(settings.is_category, ctx.label_names()), key=str.casefold), *settings.exempt]
    print(*(f"{place:3}  {one_line(name)}" for place, name in enumerate(choices, 1)), sep="\n")
    print("Answer with a number or a name. Enter skips, and q stops.")
    done, asking = 0, True
    for place, (number, pull) in enumerate(pulls, 1):
        print(f"\n[{place}/{len(pulls)}] #{number} {one_line(pull.title)} (by {pull.author})\n{pull.url}")
        try:
            name = _ask(choices, settings.prefix) if asking else None
        except EOFError:  # with no input left, as in a script, the rest is only listed
            name, asking = None, False
        except _Stop:
            break
        if name:
            labels_command.apply(ctx, [ctx.thread(number)], [name])
            done += 1
    print(f"\nLabelled {count(done, 'pull request')}; {len(pulls) - done} left.")


class _Stop(Exception):
    pass


def _ask(choices: Sequence[str], prefix: str) -> str | None:
    known = {str(place): name for place, name in enumerate(choices, 1)}
    known |= {name.casefold().removeprefix(prefix.casefold()).strip(): name for name in choices} | known
    known |= {name.casefold(): name for name in choices}
    while answer := input("label> ").strip().casefold():
        if answer in known:
            return known[answer]
        if answer in ("q", "quit"):
            raise _Stop
        close = nearest(answer, choices)
        print(f"That is not on the list.{f' Did you mean {codes(close)}?' if close else ''}")
    return None
