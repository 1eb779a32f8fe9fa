"""Writes the files of `mergebot init`: it shows what would change, and overwrites nothing unasked."""

import difflib
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from mergebot.setup.files import Files
    from mergebot.setup.init import Checkout


class Part(StrEnum):
    SETTINGS = "settings"
    WORKFLOW = "workflow"


@dataclass
class FileWriter:
    checkout: "Checkout"
    replacing: list[Part]
    dry_run: bool
    asks: bool
    paths: list[str] = field(default_factory=list)  # that hold what `init` suggests

    def put(self, part: Part, path: str, text: str) -> bool:
        """Whether the file now has this text, or would after a dry run."""
        old = self.checkout.read(path) if self.checkout.has(path) else None
        if old == text:
            print(f"{path} is up to date.")
        elif old is not None and part not in self.replacing and not self._agreed(path, old, text):
            print(f"Kept {path}, which differs from the suggestion. `--replace {part}` overwrites it.")
            return False
        elif self.dry_run:
            print(f"Would write {path}:\n\n{text}")
        else:
            self.checkout.write(path, text)
            print(f"Wrote {path}.")
        self.paths.append(path)
        return True

    def edit_workflows(self, files: "Files", agreed: bool) -> "Files":
        """Shows the edits and makes them. Gives the files as they now are, or would be after a dry run."""
        from mergebot.setup import gaps

        edited = gaps.survey(files).edited
        for path in [path for path in edited if (self.checkout.top / path).is_symlink()]:
            print(f"Kept {path}, which is a link.")
            edited = {other: text for other, text in edited.items() if other != path}
        if not edited:
            print("There is no edit to make in your workflows.")
            return files
        for path, text in edited.items():
            print_difference(path, files.texts[path], text)
        if not (agreed or typer.confirm("Make these edits?", default=True)):
            return files
        for path, text in edited.items():
            self.edit(path, text)
        return files.with_texts(edited)

    def edit(self, path: str, text: str) -> None:
        if not self.dry_run:
            self.checkout.write(path, text)
        print(f"{'Would edit' if self.dry_run else 'Edited'} {path}.")
        self.paths.append(path)

    def _agreed(self, path: str, old: str, new: str) -> bool:
        if self.asks or self.dry_run:
            print_difference(path, old, new)
        return self.asks and typer.confirm(f"Overwrite {path}?", default=False)


def print_difference(path: str, old: str, new: str) -> None:
    from mergebot.setup.yaml_edits import readable

    before, after = (readable(text).splitlines() for text in (old, new))
    print("\n".join(difflib.unified_diff(before, after, path, "suggested", lineterm="")))
