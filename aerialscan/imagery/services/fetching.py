"""Fetching one tile through GDAL, and trying again as the server allows."""

import io
import re
from contextlib import suppress

import numpy as np
from PIL import Image

from aerialscan.errors import SceneError
from aerialscan.imagery.datasets import GDAL_ERRORS, forget_last_error
from aerialscan.imagery.messages import overheard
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
    """(row, column, 4) pixels, all zero for a tile that the server says it does not have.

    After a failure the host is left alone for a while, and then asked directly what is wrong.
    """
    url = level.url_of(tile)
    host = Host.of(url)
    patience, answer = Patience(host), None
    while True:
        with host.turn():
            try:
                return _read(level, tile)
            except GDAL_ERRORS as error:
                failure = _as_answer(error)
                may_retry = patience.after(failure)
        if answer is None or (may_retry and failure.is_busy and answer.is_busy):
            with host.turn():
                answer = client.ask(url)
                if answer.is_busy:
                    may_retry = patience.after(answer)
                elif answer.is_refusal or (_square_side_px(answer) or 0) > level.tile.width:
                    may_retry = False
        if not may_retry:
            raise TileError(
                f"{address} does not deliver a tile ({address.quoted(answer.words or failure.words)}): "
                "check the key and its quota, and the connection, or try again later",
                answer,
            )


def _as_answer(error: BaseException) -> Answer:
    """GDAL gives a status only within its text. Without one, the failure is simply tried again."""
    while error.__cause__:
        error = error.__cause__
    status = re.search(r"HTTP status code: ([3-5]\d\d)", str(error))
    return Answer(int(status[1])) if status else Answer(0, failure=str(error).partition("\nAdd the")[0])


def _read(level: Level, tile: Tile) -> np.ndarray:
    """A dataset for each tile costs little beside the request, and leaves nothing in GDAL's block cache."""
    box = level.box_of(tile)
    part = box & level.grid.box
    rgba = np.zeros((box.height, box.width, 4), np.uint8)
    # A server's own words, which GDAL would log, can repeat a key.
    with overheard(silenced=True), opened(level.description, level.capabilities) as dataset:
        try:
            rgba[part.within(box)] = dataset.read(window=part.ranges).transpose(1, 2, 0)
        finally:
            forget_last_error(dataset)
    return rgba


def _square_side_px(answer: Answer) -> int | None:
    with (
        suppress(OSError, ValueError, Image.DecompressionBombError),
        Image.open(io.BytesIO(answer.body)) as image,
    ):
        return image.width if image.width == image.height and answer.status == 200 else None
    return None
