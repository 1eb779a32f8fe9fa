"""What a step's script says about the commands that ran in it."""

import re
from dataclasses import dataclass
from functools import cached_property

_LAUNCHERS = r"(?:\w+=\S* |(?:npx|yarn|pnpm(?: exec)?|bundle exec|uv run|poetry run|\S*python[\d.]* -m) )*(?:\S*/)?"
_STOPS_EARLY = re.compile(r"(?<!\S)--?(?:bail|fail-?fast|stop-on-failure|gtest_fail_fast)\b(?![= ](?:0|false))")
_SIDE_BY_SIDE = re.compile(r"(?m)(?<![&>|])&(?![&>])(?:.|\n)*\bwait\b|(?<![\w-])(?:concurrently|run-p|parallel) ")
_SET_UP = re.compile(
    r"(?:cd|export|source|\.|set|echo|printf|mkdir|chmod|cp|ls|cat|exit|"
    r"if|then|elif|else|fi|do|done|for|test|\[+|[{}])(?: |$)|\w+=|.*\b(?:install|ci|sync|--version)(?: |$)|$"
)


@dataclass(frozen=True)
class Script:
    text: str = ""
    strict: bool = False  # the shell stops at the first command that fails
    action: bool = False  # it is an action's name, and no script

    @property
    def title(self) -> str:
        return self.text.partition("\n")[0]

    @cached_property
    def _plain(self) -> str:
        return re.sub(r"(?m)^ *#.*\n?|\\\n| 2>&1", "", self.text).strip()

    @cached_property
    def commands(self) -> list[str]:
        """Lists the commands of a script in which only the last one that ran can have failed; of any other, none."""
        commands = [command.strip() for command in re.split(r"&&|\n" if self.strict else r"&&", self._plain)]
        branches = re.compile(r"[;&|\n`]|^(?:set \+|if |for |while |until |trap |! )").search
        return [] if len(commands) > 50 or any(map(branches, commands)) else commands

    def runs(self, tool: str | None) -> bool:
        """Says whether one of `commands` is this tool, which is given as a regex."""
        return any(_is(command, tool) for command in self.commands)

    def goes_on_after(self, tool: str | None) -> bool:
        """Says whether this tool's failure keeps other commands from running, as in `ruff check && pytest`."""
        return self.runs(tool) and not _is(self.commands[-1], tool)

    @property
    def carries_on(self) -> bool:
        """Says whether it is written to go on after a failure and to fail at the end."""
        return bool(re.search(r"\|\| *+(?!true|exit|:)|set \+e", self._plain))

    @property
    def has_several_checks(self) -> bool:
        commands = re.split(r"&&|\n", self._plain)
        alternatives = len(re.findall(r"(?m)^ *(?:else|elif)\b", self._plain))
        return sum(not _SET_UP.match(command.strip()) for command in commands) > 1 + alternatives

    @property
    def early_stop(self) -> str:
        """Gives the flag that makes a tool stop at its first failure, if there is one."""
        return found[0] if (found := _STOPS_EARLY.search(self.text)) else ""

    @property
    def side_by_side(self) -> bool:
        """Says whether it runs several commands at once, so that one's output may be inside another's."""
        return bool(_SIDE_BY_SIDE.search(self._plain[:10_000]))

    def echoes(self, text: str) -> bool:
        """Says whether the script itself holds this message."""
        return text in self.text and bool(re.search(rf"(?:echo|printf|print)\b.*{re.escape(text)}", self.text))


def _is(command: str, tool: str | None) -> bool:
    return bool(tool and re.match(rf"{_LAUNCHERS}(?:{tool})(?: |$)", command))
