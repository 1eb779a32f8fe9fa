"""Answers to the small commands, and to wrong ones."""

from collections.abc import Sequence
from dataclasses import asdict

from mergebot.core.commands.grammar import VERBS, Merge, Mistake, Option, Verb
from mergebot.core.commands.parser import MAX_LINE, spell
from mergebot.core.commands.unheard import Lost
from mergebot.core.text import code, codes, link, one_line

_WHY_LOST = {
    Lost.MID_LINE: "a command must start its line, and not be right under a quote",
    Lost.EDITED: "it was edited, and I run no command but `cancel` from an edited comment",
    Lost.LAPSED: "it was over a day old when I first read it",
}


def _to_paste(line: str, handle: str) -> str:
    return f"    @{handle} {line}"  # an indented block: GitHub gives it a copy button, and nothing can close it


def mistake(wrong: Mistake, handle: str) -> str:
    return f"{wrong.problem} Try:\n\n{_to_paste(wrong.corrected, handle)}"


def offer_to_wait(options: Merge, handle: str) -> str:
    line = spell(
        "merge", asdict(options) | {"rebase": options.rebase or options.rebase is not None, "when_ready": True}
    )
    return f"None of that needs a push. To have me wait for it and then merge:\n\n{_to_paste(line, handle)}"


def did_nothing(why: Lost, url: str, lines: Sequence[str], handle: str) -> str:
    to_paste = "\n".join(_to_paste(one_line(line, MAX_LINE), handle) for line in lines)
    return (
        f"I did not run what {link('this comment', url)} asks for: {_WHY_LOST[why]}."
        f" If you want it, post this in a new comment:\n\n{to_paste}"
    )


def _option_row(option: Option) -> str:
    flags = ", ".join(f"`{flag}`" for flag in (option.usage, option.short and option.long) if flag)
    choices = f" One of {codes(option.choices)}." if option.choices else ""
    return f"| {flags} | {option.help}{choices} |"


def verb_help(verb: Verb, handle: str) -> str:
    parts = [f"`@{handle} {verb.usage}`", f"{verb.help} Who: {verb.who}."]
    if verb.aliases:
        parts[-1] += f" Also {codes(verb.aliases)}."
    if verb.options:
        parts.append("\n".join(["| Option | Effect |", "|---|---|", *map(_option_row, verb.options)]))
    return "\n\n".join(parts)


def help_text(name: str | None, handle: str) -> str:
    if verb := next((each for each in VERBS if each.name == name), None):
        return verb_help(verb, handle)
    rows = [f"| `{verb.usage}` | {verb.help} | {verb.who} |" for verb in VERBS]
    table = "\n".join(["| Command | What it does | Who |", "|---|---|---|", *rows])
    return f"Start a line of a new comment with `@{handle}` and a command.\n\n{table}"


def not_allowed(name: str) -> str:
    who = next(verb.who for verb in VERBS if verb.name == name)
    return f"`{name}` is for {who}. Ask someone with write access."


def only_on_pulls() -> str:
    return "That command works on pull requests only."


def too_many(limit: int) -> str:
    return (
        f"People without write access may give {limit} commands an hour, so I did not run this one."
        " Any that come after it run when the hour is over."
    )


def bad_settings(problems: Sequence[str]) -> str:
    return "I did nothing, because the settings have a mistake.\n\n" + "\n".join(f"- {each}" for each in problems)


def could_not(error: str) -> str:
    return f"I could not finish that. {code(error, 1000)}"


def cancelled() -> str:
    return "## Merge cancelled\n\nNothing has landed."


def nothing_to_cancel() -> str:
    return "No merge is waiting here. If one higher in the stack includes this pull request, it ends now."


def will_not_land_unasked(handle: str) -> str:
    return (
        f"No merge is waiting here, and I will not start one unasked. To land it, comment {code(f'@{handle} merge')}."
    )


def status_refreshed(headline: str, url: str | None) -> str:
    return f"{headline} See the {link('status comment', url)}."
