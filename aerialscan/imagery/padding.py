"""Telling a JPEG that a camera or scanner padded from a damaged one. libjpeg warns of both alike."""

import re

import simplejpeg

_START, _END = b"\xff\xd8", b"\xff\xd9"
_START_OF_SCAN = 0xDA
_MARKER = re.compile(rb"\xff[\xc0-\xfe]")
_METADATA = {*range(0xE0, 0xEE), 0xEF, 0xFE}
"""The markers of application data and comments, but for Adobe's, which states the colour space."""


def is_only_padded(jpeg: bytes) -> bool:
    """Whether a JPEG decodes without a warning once its filler and its metadata are taken out.

    Filler is any bytes between the segments of the header, and a run of one byte before the end marker.
    """
    header, position = [_START], len(_START)
    while marker := _MARKER.search(jpeg, position):
        kind = marker[0][1]
        position = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
        if kind not in _METADATA:
            header.append(jpeg[marker.start() : position])
        if kind == _START_OF_SCAN:
            break
    scans, end, _ = jpeg[position:].partition(_END)
    scans = scans.rstrip(b"\xff")
    bare = len(scans.rstrip(scans[-1:]))
    # The data's own last bytes can equal the filler.
    return bool(end) and any(decodes(b"".join([*header, scans[: bare + kept], end])) for kept in range(3))


def decodes(jpeg: bytes) -> bool:
    """Without a warning."""
    try:
        simplejpeg.decode_jpeg(jpeg, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError:
        return False
    return True
