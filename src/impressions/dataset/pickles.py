"""ChaLearn's Python 2 pickles, read without letting them run anything."""

import io
import pickle
import struct
from typing import Any

from impressions.runtime.errors import UserError


class _Float64:
    """Stands in for `numpy.dtype('f8')`, the one type beyond Python's own that the files hold."""

    def __init__(self, code: str, *_: object) -> None:
        if code != "f8":
            raise pickle.UnpicklingError(f"it holds numbers of type {code}")
        self.order = "<"

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = state[1]


def _scalar(kind: _Float64, raw: str | bytes) -> float:
    return struct.unpack(kind.order + "d", _latin1(raw) if isinstance(raw, str) else raw)[0]


def _latin1(text: str, *_: object) -> bytes:
    return text.encode("latin1")


ADMITTED = {
    ("numpy", "dtype"): _Float64,
    ("numpy.core.multiarray", "scalar"): _scalar,
    ("numpy._core.multiarray", "scalar"): _scalar,
    ("_codecs", "encode"): _latin1,  # how Python 3 writes bytes in the old protocols
}


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in ADMITTED:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return ADMITTED[module, name]


def load_pickle(data: bytes, label: str) -> dict[str, Any]:
    try:
        content = _PlainData(io.BytesIO(data), encoding="latin1").load()
    except (
        pickle.UnpicklingError,
        EOFError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        struct.error,
    ) as error:
        raise UserError(f"{label} is refused: {error}. ChaLearn's pickles hold only names, text and numbers.") from None
    if not isinstance(content, dict):
        raise UserError(f"{label} is refused: it holds a {type(content).__name__}, not a dictionary.")
    return content
