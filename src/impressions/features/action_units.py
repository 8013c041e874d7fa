"""A first estimate of five action units, from distances on the mesh against the clip's median face."""

import numpy as np

COLUMNS = ("AU04", "AU09", "AU20", "AU23", "AU28")
# Two landmarks, and the relative change of their distance that counts as one unit of intensity.
DISTANCES = (((107, 133), -0.08), ((168, 2), -0.04), ((61, 291), 0.08), ((61, 291), -0.08), ((0, 17), -0.5))
HIGHEST = (5, 5, 5, 5, 1)


def estimate(meshes: np.ndarray) -> np.ndarray:
    def distance(first: int, second: int) -> np.ndarray:
        return np.linalg.norm(meshes[:, first] - meshes[:, second], axis=1)

    lengths = np.column_stack([distance(*ends) / distance(33, 263) for ends, _ in DISTANCES])
    return ((lengths / np.median(lengths, axis=0) - 1) / [unit for _, unit in DISTANCES]).clip(0, HIGHEST)
