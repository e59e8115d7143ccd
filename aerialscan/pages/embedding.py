"""Putting pictures and data into a page. Text goes through `html.escape`, or a script's `textContent`."""

import base64
import io
import json
from importlib import resources

from PIL import Image

_JPEG_QUALITY = 88


def asset(name: str) -> str:
    """A style sheet, script or piece of markup that lies beside this module."""
    return resources.files("aerialscan.pages").joinpath(name).read_text("utf-8")


def picture_url(picture: Image.Image, lossless: bool = False) -> str:
    """A `data:` URL: JPEG for imagery, and PNG for drawings."""
    encoded, kind = io.BytesIO(), "png" if lossless else "jpeg"
    (picture if lossless else picture.convert("RGB")).save(encoded, kind, quality=_JPEG_QUALITY)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"


def json_element(element_id: str, value: object) -> str:
    """Data for `JSON.parse`. Without a `<`, no text in it can end the element or open a comment."""
    text = json.dumps(value, allow_nan=False).replace("<", "\\u003c")
    return f'<script type="application/json" id="{element_id}">{text}</script>'
