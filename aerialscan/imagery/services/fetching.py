"""Fetching one tile through GDAL, and trying again as the server allows."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from PIL import Image

from aerialscan.errors import SceneError
from aerialscan.imagery.datasets import GDAL_ERRORS, forget_last_error
from aerialscan.imagery.services import client
from aerialscan.imagery.services.address import Address
from aerialscan.imagery.services.client import Answer, Host, Patience
from aerialscan.imagery.services.levels import Level, Tile, opened


class TileError(SceneError):
    """The server does not deliver a tile."""

    def __init__(self, message: str, answer: Answer | None = None) -> None:
        super().__init__(message)
        self.is_refusal = bool(answer and answer.is_refusal)
        self.tile_px = _square_side_px(answer) if answer else None
        """The side of the picture that it delivers instead, if it does."""


def fetch(address: Address, level: Level, tile: Tile) -> np.ndarray:
    """(row, column, 4) pixels, all zero for a tile that the server says it does not have."""
    host = Host.of(level.url)
    patience, answer = Patience(host), None
    while True:
        with host.turn():
            try:
                return _read(level, tile)
            except GDAL_ERRORS as error:
                causes = list(_causes(error))
                # A server that is known to be busy is asked for how long at once, and at no cost in tries.
                may_retry = bool(answer and answer.is_busy) or patience.after_failure()
        url = _url_named(causes, level)
        if may_retry and url and not (answer and answer.status == 200):
            with host.turn():
                answer = client.ask(url)
                is_misfit = _square_side_px(answer) not in (None, level.tile.width)
                may_retry = patience.after(answer) if answer.is_busy else not (answer.is_refusal or is_misfit)
        if not may_retry:
            reason = answer.words if answer and answer.words else causes[-1].partition("\nAdd the")[0]
            raise TileError(
                f"{address} does not deliver a tile ({address.quoted(reason)}): "
                "check the key and its quota, and the connection, or try again later",
                answer,
            )


def _read(level: Level, tile: Tile) -> np.ndarray:
    """A dataset for each tile costs little beside the request, and leaves nothing in GDAL's block cache."""
    box = level.box_of(tile)
    part = box & level.grid.box
    rgba = np.zeros((box.height, box.width, 4), np.uint8)
    with opened(level.description, level.capabilities) as dataset:
        try:
            rgba[part.within(box)] = dataset.read(window=part.ranges).transpose(1, 2, 0)
        finally:
            forget_last_error(dataset)
    return rgba


def _causes(error: BaseException | None) -> Iterator[str]:
    while error:
        yield str(error)
        error = error.__cause__


def _url_named(causes: list[str], level: Level) -> str | None:
    """The tile's URL, which only GDAL's error tells. Other hosts that an exception names are left alone."""
    urls = re.findall(r"https?://\S+", " ".join(causes), re.IGNORECASE)
    return next((url for url in urls if client.origin(url) == client.origin(level.url)), None)


def _square_side_px(answer: Answer) -> int | None:
    with (
        suppress(OSError, ValueError, Image.DecompressionBombError),
        Image.open(io.BytesIO(answer.body)) as image,
    ):
        return image.width if image.width == image.height and answer.status == 200 else None
    return None
