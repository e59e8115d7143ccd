"""Connected components of a graph."""

import numpy as np


def connected_components(count: int, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A label for each of `count` nodes, shared by those that the edges (one[i], other[i]) connect.

    Labels count from 0, in the order of each component's first node. This is Shiloach and Vishkin's hooking
    and pointer jumping. scipy has the same, but a scan would have to wait for its import.

    >>> connected_components(4, np.array([3]), np.array([1]))
    array([0, 1, 2, 1])
    """
    root = np.arange(count)
    while (root[one] != root[other]).any():
        ends = root[one], root[other]
        np.minimum.at(root, np.maximum(*ends), np.minimum(*ends))
        while (root != root[root]).any():
            root = root[root]
    return np.unique(root, return_inverse=True)[1]
