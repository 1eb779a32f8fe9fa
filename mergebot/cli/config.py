"""`mergebot check-config`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mergebot.errors import MergebotError


def check_config(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Default: .github/mergebot.yml and .github/merge_rules.yaml.", show_default=False),
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="Print each file as the bot reads it, in JSON.")] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the settings' JSON Schema instead.")] = False,
) -> None:
    """Check settings and merge rules offline. Exit 1 if a file has a mistake."""
    from mergebot.core.config import reference
    from mergebot.core.config.yamlfile import BadFile

    if schema:
        print(reference.json_schema(), end="")
        return
    sound = True
    for path in files or _usual_files():
        try:
            kind, value = _read(path)
            print(json.dumps(value, indent=2) if show else f"{path} is valid, as {kind}.")
        except OSError as error:
            raise MergebotError(f"Cannot read {path}: {error.strerror}.") from None
        except BadFile as error:
            print(error)
            sound = False
    raise typer.Exit(not sound)


def _usual_files() -> list[Path]:
    from mergebot.core.config import loader, settings

    for right, wrong in loader.WRONG_NAMES.items():
        if Path(wrong).exists():
            raise MergebotError(f"{wrong} is not read: name it {right}.")
    if found := [Path(name) for name in loader.WRONG_NAMES if Path(name).exists()]:
        return found
    raise MergebotError(
        f"There is no {settings.PATH} here. Run this at the top of a checkout. Without the file, the defaults apply."
    )


def _read(path: Path) -> tuple[str, object]:
    """A file holds merge rules if its name says so or, under a name that the bot does not read, if it is a list."""
    from mergebot.core.config import merge_rules, settings, yamlfile
    from mergebot.core.text import count

    with open(path, encoding="utf-8", errors="replace") as file:
        text = file.read(yamlfile.MAX_CHARACTERS + 1)
    is_list = path.stem != "mergebot" and isinstance(yamlfile.parse(str(path), text)[0], list)
    if is_list or path.stem == "merge_rules":
        rules = merge_rules.load(text, str(path))
        return count(len(rules), "merge rule"), [rule.model_dump() for rule in rules]
    return "settings", settings.load(text, str(path)).model_dump()
