"""Random views of an image, as other cameras, seasons and light would show it."""

from dataclasses import dataclass

import cv2
import numpy as np

_LUMA = np.array([0.3, 0.59, 0.11])
_LEVELS = np.linspace(0, 1, 256)[:, None]


@dataclass(frozen=True)
class View:
    """A square crop, turned, mirrored and scaled. Pixel (0, 0) spans 0 to 1, in image and crop."""

    linear: np.ndarray
    shift: np.ndarray
    size_px: int

    @staticmethod
    def random(rng: np.random.Generator, centre: np.ndarray, size_px: int, zoom: float) -> "View":
        # Interpolation blurs, so some views keep the very pixels that a scan will see.
        exact = rng.random() < 0.25
        angle = rng.integers(4) * np.pi / 2 if exact else rng.uniform(0, 2 * np.pi)
        scale = np.ones(2) if exact else np.exp(rng.uniform(-zoom, zoom) + rng.uniform(-0.04, 0.04, 2))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = turn * scale * (rng.choice([-1, 1]), 1)
        return View(linear, size_px / 2 - linear @ np.round(centre), size_px)

    @staticmethod
    def upright(
        rng: np.random.Generator, centre: np.ndarray, up_deg: float, size_px: int, zoom: float
    ) -> "View":
        """Its up is `up_deg` clockwise from the image's."""
        sin, cos = np.sin(np.radians(up_deg)), np.cos(np.radians(up_deg))
        scale = np.exp(rng.uniform(-zoom, zoom) + rng.uniform(-0.04, 0.04, 2)) * (rng.choice([-1, 1]), 1)
        linear = scale[:, None] * np.array([[cos, sin], [-sin, cos]])
        return View(linear, size_px / 2 - linear @ centre, size_px)

    def points(self, xy: np.ndarray) -> np.ndarray:
        return xy @ self.linear.T + self.shift

    def angles(self, degrees: np.ndarray) -> np.ndarray:
        """From degrees clockwise from the image's up, to radians clockwise from the crop's."""
        right, down = self.linear @ [np.sin(np.radians(degrees)), -np.cos(np.radians(degrees))]
        return np.arctan2(right, -down)

    def picture(self, image: np.ndarray) -> np.ndarray:
        return self._warp(image, 1, cv2.INTER_LINEAR, 0)

    def labels(self, mask: np.ndarray, step: int, outside: int) -> np.ndarray:
        """The mask's value at the middle of each block of `step` pixels."""
        return self._warp(mask, step, cv2.INTER_NEAREST, outside)

    def planes(self, cells: np.ndarray, cell_px: int, step: int) -> np.ndarray:
        """From (row, column, plane) for each cell of the image, to (plane, row, column) for each block."""
        of_cells = View(self.linear * cell_px, self.shift, self.size_px)
        return np.stack([of_cells._warp(plane, step, cv2.INTER_LINEAR, 0) for plane in cv2.split(cells)])

    def _warp(self, image: np.ndarray, step: int, method: int, outside: int) -> np.ndarray:
        # OpenCV counts from the middle of the first pixel.
        shift = self.points(np.full(2, 0.5)) / step - 0.5
        matrix = np.column_stack([self.linear / step, shift])
        return cv2.warpAffine(image, matrix, (self.size_px // step,) * 2, flags=method, borderValue=outside)


@dataclass(frozen=True)
class Light:
    """A change of colours that applies alike to a picture and to the colours of its cars."""

    mix: np.ndarray
    curves: np.ndarray

    @staticmethod
    def random(rng: np.random.Generator, hue_turn_chance: float) -> "Light":
        grey = rng.random() < 0.05
        saturation = 0 if grey else np.exp(rng.uniform(-0.5, 0.4))
        mix = saturation * np.eye(3) + (1 - saturation) * _LUMA
        if rng.random() < hue_turn_chance:  # green, yellow and purple cars are too rare to learn from
            mix = mix[rng.permutation(3)]
        cast = np.zeros((2, 3)) if grey else rng.normal(0, 0.035, (2, 3))
        gamma, gain = np.exp(cast + [[rng.uniform(-0.35, 0.35)], [rng.uniform(-0.3, 0.22)]])
        haze = rng.uniform(-0.08, 0.14)
        return Light(mix, (haze + (1 - haze) * gain * _LEVELS**gamma).clip(0, 1))

    def picture(self, rgb: np.ndarray) -> np.ndarray:
        return cv2.LUT(cv2.transform(rgb, self.mix), (self.curves * 255 + 0.5).astype(np.uint8)[None])

    def colors(self, rgb: np.ndarray) -> np.ndarray:
        return self.curves[((rgb @ self.mix.T).clip(0, 1) * 255 + 0.5).astype(int), np.arange(3)]


def degrade(rng: np.random.Generator, rgb: np.ndarray) -> np.ndarray:
    """Coarser pixels, blur or sharpening, then perhaps noise and compression."""
    size, kind = rgb.shape[0], rng.random()
    if kind < 0.18:
        small = cv2.resize(rgb, (int(size / rng.uniform(1.3, 2.4)),) * 2, interpolation=cv2.INTER_AREA)
        rgb = cv2.resize(small, (size, size), interpolation=cv2.INTER_CUBIC)
    elif kind < 0.26:
        rgb = cv2.GaussianBlur(rgb, (5, 5), rng.uniform(0.5, 1.1))
    elif kind < 0.55:
        amount = rng.uniform(0.3, 1.5)
        rgb = cv2.addWeighted(rgb, 1 + amount, cv2.GaussianBlur(rgb, (5, 5), 1.0), -amount, 0)
    if rng.random() < 0.15:
        noise = rng.integers(0, 256, rgb.shape, np.uint8)
        amount = rng.uniform(0.02, 0.08)
        rgb = cv2.addWeighted(rgb, 1, noise, amount, -128 * amount)
    if rng.random() < 0.1:
        _, packed = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 90))])
        rgb = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return rgb


def cast_shadow(rng: np.random.Generator, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Darken a block as a building would. Also gives where the shadow lies."""
    size = rgb.shape[0]
    centre, sides = rng.uniform(0, size, 2), rng.uniform(0.25, 1, 2) * size
    corners = cv2.boxPoints((centre.tolist(), sides.tolist(), rng.uniform(0, 180)))
    shadow = np.zeros(rgb.shape[:2], np.uint8)
    cv2.fillConvexPoly(shadow, corners.astype(np.int32), 1)
    tint = rng.uniform(0.25, 0.6) * np.array([1, 1.08, 1.25]) ** rng.uniform(0, 1.5)
    dark = cv2.transform(rgb, np.column_stack([np.diag(tint), np.full(3, rng.uniform(0, 15))]))
    return cv2.copyTo(dark, shadow, rgb.copy()), shadow


def with_crown(rng: np.random.Generator, rgb: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """The ragged edge of a tree that reaches towards a point, and so hides up to half of a car there."""
    radius_px, turn = rng.uniform(8, 22), rng.uniform(0, 2 * np.pi)
    centre = xy + (radius_px + rng.uniform(0, 8)) * np.array([np.cos(turn), np.sin(turn)])
    left, top = np.maximum(centre - 1.5 * radius_px, 0).astype(int)
    right, bottom = np.maximum(centre + 1.5 * radius_px, 0).astype(int)
    rgb = rgb.copy()
    if not (ground := rgb[top:bottom, left:right]).size:
        return rgb
    rows, cols = np.indices(ground.shape[:2])
    boughs, leaves = (cv2.resize(rng.normal(0, 1, (n, n)), ground.shape[1::-1]) for n in (7, 22))
    inside_px = radius_px - np.hypot(left + cols - centre[0], top + rows - centre[1])
    opacity = ((inside_px + 2.5 * boughs + 2 * leaves) / 3).clip(0, rng.uniform(0.7, 1))[..., None]
    green = rng.uniform(30, 120) * np.array([rng.uniform(0.65, 1.1), 1, rng.uniform(0.5, 0.85)])
    crown = green * np.exp(0.22 * boughs + 0.25 * leaves)[..., None]
    ground[:] = (ground + opacity * (crown - ground)).clip(0, 255)
    return rgb


def with_scene_edge(rng: np.random.Generator, rgb: np.ndarray) -> np.ndarray:
    """Black beyond a straight line that passes just beside the middle."""
    turn = rng.uniform(0, 2 * np.pi)
    rows, cols = np.indices(rgb.shape[:2]) - rgb.shape[0] / 2
    return rgb * (rows * np.sin(turn) + cols * np.cos(turn) < rng.uniform(2, 14))[..., None]


def with_cloud(rng: np.random.Generator, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cloud, snow, glare or a featureless fill over part or all of a crop. Also gives its opacity."""

    def billows() -> np.ndarray:
        octaves = ((4, 1), (11, 0.4), (31, 0.15))
        return np.sum(
            [size * cv2.resize(rng.normal(0, 1, (n, n)), rgb.shape[1::-1]) for n, size in octaves], 0
        )

    opacity = (1 + np.tanh((billows() + rng.uniform(-0.8, 3)) * rng.uniform(1, 4))) / 2
    tone = 1 - rng.uniform(0, 0.9) ** 2 + rng.uniform(-0.04, 0.04, 3)
    mottle = max(0, rng.uniform(-0.03, 0.12)) * billows()[..., None]
    grain = max(0, rng.uniform(-0.3, 0.2)) * rng.normal(0, 1, rgb.shape)
    cloud = 255 * (tone + mottle + grain).clip(0.02, 1)
    return (rgb + opacity[..., None] * (cloud - rgb)).astype(np.uint8), opacity
