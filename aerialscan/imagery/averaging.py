"""Shrinking pixels by a whole factor. Pillow's box filter does this many times faster than GDAL's."""

import numpy as np
from PIL import Image


def average(pixels: np.ndarray, shrink: int) -> np.ndarray:
    """The mean of each block of (row, column) or (row, column, 4) uint8 pixels. The last may be partial."""
    if shrink == 1:
        return pixels
    # "RGBX" takes the four channels as they are, where "RGBA" would weigh by the fourth.
    mode = "L" if pixels.ndim == 2 else "RGBX"
    image = Image.frombuffer(mode, pixels.shape[1::-1], np.ascontiguousarray(pixels), "raw", mode, 0, 1)
    return np.asarray(image.reduce(shrink))


def average_imagery(
    rgba: np.ndarray, gaps: np.ndarray | None, shrink: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """Shrink pixels and their gaps. A block that is at least half imagery gets the mean of that alone."""
    if gaps is None or not gaps.any():
        return average(rgba, shrink), None
    if shrink == 1:
        return rgba, gaps
    means = average(rgba, shrink).copy()
    packed = rgba.view(np.uint32)[..., 0] * ~gaps
    premultiplied = average(packed[..., None].view(np.uint8), shrink)
    cover = np.ascontiguousarray(premultiplied[..., 3])
    mixed = np.nonzero((cover > 0) & (cover < 255))
    means[mixed] = np.minimum(premultiplied[mixed] * (255 / cover[mixed][:, None]) + 0.5, 255)
    return means, cover < 127
