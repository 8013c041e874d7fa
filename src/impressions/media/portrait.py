"""The public-domain portrait of Grace Hopper that matplotlib ships."""

from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np


def portrait() -> np.ndarray:
    spec = find_spec("matplotlib")  # found without importing it
    assert spec and spec.origin
    return cv2.imread(str(Path(spec.origin).parent / "mpl-data/sample_data/grace_hopper.jpg"), cv2.IMREAD_COLOR_RGB)
