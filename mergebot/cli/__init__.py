"""The command line. `commands.py` lists the commands."""

import io
import sys

from mergebot.cli import action
from mergebot.errors import MergebotError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names hold letters that some terminals lack
    try:
        if sys.argv[1:] == ["action"]:  # there is nothing to parse, and the Action does not install typer
            action.action()
        else:
            from mergebot.cli.commands import app

            app()
    except MergebotError as error:
        print(f"mergebot: {error}", file=sys.stderr)
        sys.exit(2)
