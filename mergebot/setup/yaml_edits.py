"""Changes a value in the text of a workflow or of the settings, and leaves every other character alone.

PyYAML's marks say where to write. Whatever comes of that is parsed again, and kept only if it is the intended document.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from mergebot.core.config import yamlfile

_LINE_END = re.compile(r"\r\n|\r|\n|\Z")
_NOT_UTF8 = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class TextEdit:
    """Sets the value under these keys, or with `appends` adds it to the list there. Missing keys are made."""

    keys: tuple[str, ...]
    value: object
    appends: bool = False

    def made_in(self, document: object, depth: int = 0) -> object:
        """Gives a copy of the document with this edit."""
        if depth < len(self.keys):
            mapping, key = document if isinstance(document, dict) else {}, self.keys[depth]
            return {**mapping, key: self.made_in(mapping.get(key), depth + 1)}
        if not self.appends:
            return self.value
        items = document if isinstance(document, list) else [] if document is None else [document]
        return items if self.value in items else [*items, self.value]


def apply(text: str, edits: Sequence[TextEdit], welcome: Sequence[TextEdit] = ()) -> str | None:
    """Makes all the edits, or gives None. Through an anchor, one may also make some of `welcome`, but nothing else."""
    try:
        for edit in edits:
            before = _document(text)
            intended = edit.made_in(before)
            if intended == before:
                continue
            if edit.keys[0] == "on":
                text = _Source(text).with_events_as_keys()
            text = _Source(text).with_edit(edit)
            after = _document(text)
            for other in welcome:
                if other.made_in(after) == after:
                    intended = other.made_in(intended)
            if after != intended:
                return None
    except (yamlfile.BadFile, yaml.YAMLError, _NoPlace):
        return None
    return text


def readable(text: str) -> str:
    """Stands a character in for each byte that is not UTF-8, such as a Latin-1 name in a comment."""
    return _NOT_UTF8.sub("\ufffd", text)


def _document(text: str) -> object:
    """Parses the text. `on: push` and `on: [push]` come out as `on: {push: null}`."""
    document, _ = yamlfile.parse("", readable(text), as_workflow=True)
    if not isinstance(document, dict) or isinstance(events := document.get("on"), dict):
        return document
    return {**document, "on": dict.fromkeys(map(str, events if isinstance(events, list) else [events]))}


class _NoPlace(Exception):
    """The text has a form that these edits do not know."""


@dataclass(frozen=True)
class _Splice:
    start: int
    end: int
    text: str


class _Source:
    def __init__(self, text: str) -> None:
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._text = text.removeprefix("\ufeff")
        # One character for one, so that the marks hold. The parser in Python takes no tab as white space.
        root = yaml.compose(re.sub("[\t\xa0]", " ", readable(self._text)), yaml.SafeLoader)
        if root is None:
            raise _NoPlace
        self._root: yaml.Node = root
        self._newline = next(filter(None, _LINE_END.findall(self._text)), "\n")
        jobs = _entry(self._root, "jobs")
        step = jobs[1].start_mark.column - jobs[0].start_mark.column if jobs and _is_block(jobs[1]) else 0
        self._step = step if 0 < step <= 8 else 2

    def with_events_as_keys(self) -> str:
        """Rewrites `on: a` and `on: [a, b]` as a mapping, since only there can an event have filters."""
        if not (found := _entry(self._root, "on")):
            raise _NoPlace
        key, events = found
        if isinstance(events, yaml.MappingNode):
            return self._spliced()
        items = events.value if isinstance(events, yaml.SequenceNode) else [events]
        names = [self._written(item) for item in items]
        column = key.start_mark.column + self._step
        if _is_block(events):
            starts = [self._line_start(item) for item in items]
            keys = [" " * (events.start_mark.column or column) + f"{name}:" for name in names]
            return self._spliced(*map(_Splice, starts, (item.end_mark.index for item in items), keys))
        start, end = events.start_mark.index, events.end_mark.index
        if "#" in self._text[start:end]:
            raise _NoPlace  # the comment would be lost
        if not _is_block(self._root):
            return self._spliced(_Splice(start, end, "{" + ", ".join(f"{name}: null" for name in names) + "}"))
        start = len(self._text[:start].rstrip())
        return self._spliced(_Splice(start, end, ""), self._lines_after(end, column, [f"{name}:" for name in names]))

    def with_edit(self, edit: TextEdit) -> str:
        parent, node = None, self._root
        for depth, word in enumerate(edit.keys):
            if not (found := _entry(node, word)):
                return self._spliced(self._new_key(parent, node, word, edit.made_in(None, depth + 1)))
            parent, node = found
        return self._spliced(self._appended(node, str(edit.value)) if edit.appends else self._set(node, edit.value))

    def _new_key(self, parent: yaml.Node | None, mapping: yaml.Node, key: str, value: object) -> _Splice:
        """Puts it first, where it parts no other key from its comment. A section of the file goes last."""
        if parent is None and isinstance(mapping, yaml.MappingNode) and _is_block(mapping):
            return self._lines_after(len(self._text.rstrip()), mapping.start_mark.column, self._block(key, value))
        if parent is not None and not self._written(mapping):  # a section with nothing in it
            column = parent.start_mark.column + self._step
            return self._lines_after(parent.end_mark.index, column, self._block(key, value))
        if parent is None or not isinstance(mapping, yaml.MappingNode):
            raise _NoPlace
        if _is_block(mapping):
            column = mapping.value[0][0].start_mark.column
            return self._lines_after(parent.end_mark.index, column, self._block(key, value))
        at = mapping.value[0][0].start_mark.index if mapping.value else mapping.end_mark.index - 1
        return _Splice(at, at, f"{key}: {_flow(value)}" + (", " if mapping.value else ""))

    def _block(self, key: str, value: object) -> list[str]:
        if not isinstance(value, dict):
            return [f"{key}: {_flow(value)}"]
        inner = [line for name, item in value.items() for line in self._block(name, item)]
        return [f"{key}:", *(" " * self._step + line for line in inner)]

    def _set(self, node: yaml.Node, value: object) -> _Splice:
        if not isinstance(node, yaml.ScalarNode):
            raise _NoPlace
        space = "" if self._written(node) else " "
        return _Splice(node.start_mark.index, node.end_mark.index, space + _flow(value))

    def _appended(self, node: yaml.Node, word: str) -> _Splice:
        if isinstance(node, yaml.ScalarNode):
            if node.tag.endswith(":null"):
                return self._set(node, [word])
            both = f"[{self._written(node)}, {_word(word, node.style)}]"
            return _Splice(node.start_mark.index, node.end_mark.index, both)
        if not node.value:
            return _Splice(node.end_mark.index - 1, node.end_mark.index - 1, _word(word))
        last = node.value[-1]
        if not isinstance(last, yaml.ScalarNode):
            raise _NoPlace
        end, item = last.end_mark.index, _word(word, last.style)
        if not _is_block(node):
            return _Splice(end, end, f", {item}")
        return self._lines_after(end, 0, [self._text[self._line_start(last) : last.start_mark.index] + item])

    def _written(self, node: yaml.Node) -> str:
        return self._text[node.start_mark.index : node.end_mark.index]

    def _line_start(self, node: yaml.Node) -> int:
        return int(node.start_mark.index - node.start_mark.column)

    def _lines_after(self, index: int, column: int, lines: Sequence[str]) -> _Splice:
        """Adds lines below the one that holds `index`. Each brings the break before it, so the file ends as it did."""
        end = _LINE_END.search(self._text, index)
        assert end
        return _Splice(
            end.start(), end.start(), "".join((end[0] or self._newline) + " " * column + line for line in lines)
        )

    def _spliced(self, *splices: _Splice) -> str:
        text = self._text
        for splice in reversed(splices):
            text = text[: splice.start] + splice.text + text[splice.end :]
        return self._mark + text


def _entry(node: yaml.Node, word: str) -> tuple[yaml.Node, yaml.Node] | None:
    entries = node.value if isinstance(node, yaml.MappingNode) else ()
    return next(((key, value) for key, value in entries if key.value == word), None)


def _is_block(node: yaml.Node) -> bool:
    return isinstance(node, yaml.CollectionNode) and not node.flow_style


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return _word(value) if isinstance(value, str) else json.dumps(value)


def _word(text: str, style: str | None = None) -> str:
    """Writes a string, in the quotes of its neighbour where it can."""
    if style == "'":
        return "'" + text.replace("'", "''") + "'"
    is_plain = re.fullmatch(r"[A-Za-z][\w./*-]*", text, re.A) and yaml.safe_load(text) == text
    return text if is_plain and style != '"' else json.dumps(text, ensure_ascii=False)
