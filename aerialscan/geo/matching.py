"""One-to-one matches between two sets of points."""

import numpy as np
import shapely


def match(found_xy: np.ndarray, true_xy: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the matched pairs. The closest pair is fixed first, and both leave."""
    found, true = shapely.STRtree(shapely.points(true_xy)).query(shapely.points(found_xy), "dwithin", radius)
    order = np.argsort(((found_xy[found] - true_xy[true]) ** 2).sum(1), kind="stable")
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for one, other in zip(found[order].tolist(), true[order].tolist(), strict=True):
        if one not in pairs and other not in taken:
            pairs[one] = other
            taken.add(other)
    return np.array(list(pairs), int), np.array(list(pairs.values()), int)
