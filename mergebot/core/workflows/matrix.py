"""Expands a job's matrix into its legs."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from mergebot.core.workflows.expressions import as_text, is_known

MAX_LEGS = 256  # GitHub's own limit
_MAX_COMBINATIONS = 20_000  # before `exclude`


@dataclass(frozen=True)
class Leg:
    values: dict[str, object]
    shown: str  # what GitHub puts in brackets after the job's name


def legs(matrix: object) -> list[Leg] | None:
    """Lists the legs of a matrix whose expressions have been evaluated. Gives None if only the run can tell."""
    if not isinstance(matrix, dict) or not is_known(matrix):
        return None
    axes = {key: values for key, values in matrix.items() if key not in ("include", "exclude")}
    included, excluded = matrix.get("include") or [], matrix.get("exclude") or []
    if not all(isinstance(values, list) for values in (*axes.values(), included, excluded)):
        return None
    if not all(isinstance(entry, dict) for entry in (*included, *excluded)):
        return None
    if math.prod(map(len, axes.values())) * (1 + len(excluded) + len(included)) > _MAX_COMBINATIONS:
        return None
    combinations = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()) if values]
    originals = [Leg(values, _shown(values)) for values in combinations if not _is_among(values, excluded)]
    added = []
    for entry in included:
        # An entry extends each leg whose own values it leaves as they are. If there is none, it is a new leg.
        fitting = [leg for leg in originals if all(leg.values[key] == entry[key] for key in entry if key in axes)]
        for leg in fitting:
            leg.values.update(entry)
        if not fitting:
            added.append(Leg(dict(entry), _shown(entry)))
    found = originals + added
    return found if 0 < len(found) <= MAX_LEGS else None


def _is_among(values: object, entries: list[object]) -> bool:
    return any(_fits(values, entry) for entry in entries)


def _fits(value: object, part: object) -> bool:
    """Whether `part` describes the value. An entry of `exclude` may name only some keys, at any depth."""
    if isinstance(value, dict) and isinstance(part, dict):
        return all(key in value and _fits(value[key], wanted) for key, wanted in part.items())
    return value == part


def _shown(values: object) -> str:
    return ", ".join(filter(None, _leaves(values)))


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield as_text(value)
