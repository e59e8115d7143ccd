"""Car colours: measured from pixels, converted, and named."""

import numpy as np

_HUE_NAMES = {18: "red", 42: "orange", 70: "yellow", 170: "green", 260: "blue", 325: "purple", 360: "red"}
_BODY_LENGTH_M, _BODY_WIDTH_M, _ROOF_RADIUS_M = 3.6, 1.0, 0.65


def to_hsv(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Hue in degrees, saturation and value, from (n, 3) RGB in 0-1."""
    value, chroma = rgb.max(1), np.ptp(rgb, axis=1)
    top, row = rgb.argmax(1), np.arange(len(rgb))
    sixths = 2 * top + (rgb[row, (top + 1) % 3] - rgb[row, (top + 2) % 3]) / np.maximum(chroma, 1e-9)
    return sixths * 60 % 360, chroma / np.maximum(value, 1e-9), value


def to_rgb(hue_deg: np.ndarray, saturation: np.ndarray, value: np.ndarray) -> np.ndarray:
    sixths = (hue_deg[:, None] / 60 + (5, 3, 1)) % 6
    return value[:, None] * (1 - saturation[:, None] * np.minimum(sixths, 4 - sixths).clip(0, 1))


def has_hue(saturation: np.ndarray, value: np.ndarray) -> np.ndarray:
    """False for white, grey and black. The limits lie above the cast that sky light gives such paint."""
    return (saturation >= 0.3) & (saturation * value >= 0.16)


def color_names(hue_deg: np.ndarray, saturation: np.ndarray, value: np.ndarray) -> np.ndarray:
    hues = np.array(list(_HUE_NAMES.values()))[np.searchsorted(list(_HUE_NAMES), hue_deg % 360)]
    greys = np.array(["black", "gray", "white"])[np.searchsorted([0.4, 0.78], value)]
    return np.where(has_hue(saturation, value), hues, greys)


def body_color(rgb: np.ndarray, xy: np.ndarray, axis_deg: np.ndarray, pixel_m: float) -> np.ndarray:
    """(n, 3) RGB in 0-1 of the cars at these pixels, the reference for training and evaluation.

    It samples a strip along the car, or a disc on its roof where the axis is unknown, and averages
    the brighter and more colourful half, which leaves out glass and shadow.
    """
    along, across = (part.ravel() for part in np.meshgrid(np.linspace(-1, 1, 17), np.linspace(-1, 1, 5)))
    known = ~np.isnan(axis_deg)[:, None]
    along = along * np.where(known, _BODY_LENGTH_M / 2, _ROOF_RADIUS_M * np.sqrt(1 - across**2 / 2)) / pixel_m
    across = across * np.where(known, _BODY_WIDTH_M / 2, _ROOF_RADIUS_M * 0.8) / pixel_m
    angle = np.radians(np.nan_to_num(axis_deg))[:, None]
    col = xy[:, :1] + along * np.sin(angle) + across * np.cos(angle)
    row = xy[:, 1:] - along * np.cos(angle) + across * np.sin(angle)
    samples = rgb[row.astype(int).clip(0, rgb.shape[0] - 1), col.astype(int).clip(0, rgb.shape[1] - 1)] / 255
    order = np.argsort(samples.max(-1) + np.ptp(samples, axis=-1), axis=1)
    # The very brightest samples are glints.
    paint = order[:, order.shape[1] * 45 // 100 : order.shape[1] * 90 // 100]
    return np.take_along_axis(samples, paint[..., None], 1).mean(1)
