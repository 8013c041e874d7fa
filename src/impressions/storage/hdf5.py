"""Features in HDF5: a file a clip and stage, and an index of relative links to them."""

import hashlib
import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from impressions.runtime.errors import refuse_later_format
from impressions.storage.files import DIGEST_LENGTH, write_bytes
from impressions.storage.layout import Arrays, Layout, clip_file

FORMAT_VERSION = 1
# Where each stage keeps its clips' files.
Folders = Mapping[str, Path]


def open_file(path: Path, locking: bool | None = False) -> h5py.File:
    # Files never change once they have their name, and many cluster file systems have no locks.
    file = h5py.File(path, "r", locking=locking)
    refuse_later_format(path, file.attrs.get("format_version", 0), FORMAT_VERSION)
    return file


def write_clip(path: Path, arrays: Arrays, layout: Layout, attributes: Mapping[str, str]) -> None:
    # HDF5 builds the file in memory, because it can crash or stay silent when a disk fills up.
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        file.attrs.update({**attributes, "format_version": FORMAT_VERSION, "digest": content_digest(arrays)})
        for name, field in layout.items():
            dataset = _create(file, name, arrays[name])
            dataset.attrs["axes"] = np.array(field.axes, dtype=h5py.string_dtype())
            dataset.attrs["units"] = field.units
            dataset.attrs["columns"] = np.array(field.columns, dtype=h5py.string_dtype())
    write_bytes(path, image.getbuffer())


def _create(file: h5py.File, name: str, values: np.ndarray) -> h5py.Dataset:
    if values.dtype.kind == "U":
        return file.create_dataset(name, data=values.item())
    if values.dtype == object:
        dataset = file.create_dataset(name, values.shape, h5py.vlen_dtype(np.uint8))
        if len(values):
            dataset.write_direct(values.view(dataset.dtype))
        return dataset
    return file.create_dataset(name, data=values)


def write_index(path: Path, folder: Path, clips: Iterable[str], attributes: Mapping[str, str]) -> None:
    """Link each clip's file in as `/CLIP`. Unlike a virtual dataset, a link to a lost file raises."""
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        file.attrs.update({**attributes, "format_version": FORMAT_VERSION})
        for clip in clips:
            file[clip] = h5py.ExternalLink(os.path.relpath(clip_file(folder, clip), path.parent), "/")
    write_bytes(path, image.getbuffer())


def values(dataset: h5py.Dataset, rows: slice | tuple[()] = ()) -> np.ndarray:
    if h5py.check_string_dtype(dataset.dtype):
        return np.array(dataset.asstr()[()])
    return np.asarray(dataset[rows])


def read(folder: Path, clip: str, *names: str, rows: slice | tuple[()] = ()) -> Arrays:
    """The named datasets, or all."""
    with open_file(clip_file(folder, clip)) as file:
        return {name: values(file[name], rows) for name in names or file}


def folders_of(indices: Iterable[Path]) -> dict[str, Path]:
    return {index.stem: index.with_suffix("") for index in indices}


def attributes(path: Path) -> dict[str, Any]:
    with open_file(path) as file:
        return dict(file.attrs)


def content_digest(arrays: Arrays) -> str:
    total = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        total.update(f"{name}{array.shape}{array.dtype}".encode())
        for part in array if array.dtype == object else [array]:
            total.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
    return total.hexdigest()[:DIGEST_LENGTH]
