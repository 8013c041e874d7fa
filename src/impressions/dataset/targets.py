"""What is predicted. Models see a column for each rating, and one for each class of a target that has classes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

Range = tuple[float, float]


class Targets(NamedTuple):
    ranges: dict[str, Range]  # of every column
    classes: dict[str, list[str]]  # of the targets that have them

    @property
    def rated(self) -> dict[str, int]:
        """The targets that are numbers, each with its column."""
        taken = {column for target in self.classes for column in self.columns(target)}
        return {name: column for column, name in enumerate(self.ranges) if column not in taken}

    def as_given(self, labels: Sequence[float] | None) -> dict[str, Any]:
        """Without the blanks. A class is that of most raters."""
        if not labels:
            return {}
        given: dict[str, Any] = {}
        for name, column in self.rated.items():
            low, high = self.ranges[name]
            given |= {} if math.isnan(labels[column]) else {name: low + labels[column] * (high - low)}
        for name, classes in self.classes.items():
            votes = [labels[column] for column in self.columns(name)]
            given |= {name: classes[votes.index(max(votes))]} if max(votes) > 0 and votes.count(max(votes)) == 1 else {}
        return given

    def columns(self, target: str) -> list[int]:
        """Of a target's classes."""
        return [list(self.ranges).index(class_column(target, name)) for name in self.classes[target]]


def class_column(target: str, name: str) -> str:
    return f"{target}:{name}"
