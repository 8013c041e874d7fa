"""Any of our feature files, as labelled arrays or a table."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from impressions.runtime.errors import UserError, unknown
from impressions.storage import hdf5
from impressions.storage.layout import Field

if TYPE_CHECKING:
    import pandas as pd

WIDEST_TABLE = 1000  # values a row, from one dataset


@dataclass(frozen=True)
class Features:
    """One clip's datasets from one stage. Index it by a dataset's name."""

    clip: str
    arrays: dict[str, np.ndarray]
    fields: dict[str, Field]  # each dataset's axes, units and columns
    provenance: dict[str, Any]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def columns(self) -> dict[str, np.ndarray]:
        """The datasets that have a value for each time, flattened into named columns."""
        if self.provenance["stage"] == "spectral":
            return {"frequency": self["frequency"], **self._flattened("heatmap", np.moveaxis(self["heatmap"], -1, 0))}
        if "time" not in self.arrays:
            single = (name for name, values in self.arrays.items() if values.size <= 10 * WIDEST_TABLE)
            return {label: part for name in single for label, part in self._flattened(name, self[name][None]).items()}
        axes = self.fields["time"].axes
        table: dict[str, np.ndarray] = {}
        for name in sorted(self.arrays, key=lambda name: name != "time"):
            rest = self[name].shape[len(axes) :]
            if self.fields[name].axes[: len(axes)] == axes and np.prod(rest) <= WIDEST_TABLE:
                table |= self._flattened(name, self[name].reshape(self["time"].size, *rest))
        return table

    def _flattened(self, name: str, values: np.ndarray) -> dict[str, np.ndarray]:
        labels = [[str(index) for index in range(size)] for size in values.shape[1:]]
        field, shape = self.fields[name], values.shape[1:]
        # The last axis of their number: an earlier one, such as that of pictures, may have it by chance.
        if named := [position for position, size in enumerate(shape) if size == len(field.columns)]:
            labels[named[-1]] = list(field.columns)
        if "joint" in field.axes:
            labels[0] = list(self.fields["visibility"].columns)
        return {
            "_".join([name, *(labels[axis][index] for axis, index in enumerate(place))]): values[:, *place]
            for place in np.ndindex(values.shape[1:])
        }

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.columns())


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    if not path.is_file() or not h5py.is_hdf5(path):
        raise UserError(f"{path} is not an HDF5 file." if path.exists() else f"{path} does not exist.")
    # With h5py's own locking, because HDF5 refuses a file that the user has open with another.
    with hdf5.open_file(path, locking=None) as file:
        if "stage" not in file.attrs:
            raise UserError(f"{path} is not a feature file of Impressions.")
        yield file


def is_index(file: h5py.File) -> bool:
    return "key" not in file.attrs


def clips_in(path: Path) -> list[str]:
    with opened(path) as file:
        return list(file) if is_index(file) else [path.stem]


def read(file: str | os.PathLike[str], clip: str | None = None) -> Features:
    """`file` is a stage's index, with the `clip` to take from it, or one clip's own file."""
    path = Path(file)
    with opened(path) as top:
        group = _group(top, path, clip) if is_index(top) else top
        fields = {
            name: Field(tuple(dataset.attrs["axes"]), dataset.attrs["units"], tuple(dataset.attrs["columns"]))
            for name, dataset in group.items()
        }
        return Features(
            clip or path.stem, {name: hdf5.values(group[name]) for name in fields}, fields, dict(group.attrs)
        )


def _group(index: h5py.File, path: Path, clip: str | None) -> h5py.Group:
    if not clip:
        raise UserError(f"{path} holds {len(index)} clips. Name one, such as {next(iter(index))}.")
    if (link := index.get(clip, getlink=True)) is None:
        raise UserError(f"{path}: {unknown('clip', clip, index)}")
    if not (path.parent / link.filename).exists():
        raise UserError(
            f"{path} links to {link.filename}, which is gone. Copy that folder too, or run the workflow again."
        )
    return index[clip]
