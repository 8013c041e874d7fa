"""Reading other people's weight files, without running code."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from impressions.runtime.errors import UserError


@contextmanager
def checkpoint(path: Path, network: str) -> Iterator[Any]:
    """Yield the file's content. A missing key or a wrong shape in the block is blamed on the file."""
    try:
        yield torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, EOFError, LookupError, RuntimeError, IsADirectoryError) as error:
        if "allocate" in str(error):
            raise
        raise UserError(f"{path} does not hold {network} weights ({error!r:.200}).") from None
