"""What is predicted. Models see a column for each rating, and one for each class of a target that has classes."""

from typing import NamedTuple

Range = tuple[float, float]


class Targets(NamedTuple):
    ranges: dict[str, Range]  # of every column
    classes: dict[str, list[str]]  # of the targets that have them

    @property
    def rated(self) -> dict[str, int]:
        """The targets that are numbers, each with its column."""
        taken = {column for target in self.classes for column in self.columns(target)}
        return {name: column for column, name in enumerate(self.ranges) if column not in taken}

    def columns(self, target: str) -> list[int]:
        """Of a target's classes."""
        return [list(self.ranges).index(class_column(target, name)) for name in self.classes[target]]


def class_column(target: str, name: str) -> str:
    return f"{target}:{name}"
