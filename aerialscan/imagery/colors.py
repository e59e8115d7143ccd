"""Which of a file's bands are red, green and blue."""

import re
from typing import NamedTuple

from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from aerialscan.errors import SceneError
from aerialscan.imagery.sources import Source

_RGB = ("red", "green", "blue")
_OTHER = "infrared or another band"
_WORDS = {
    # First, since "red edge", "infra-red" and "coastal blue" hold the names of colours too.
    _OTHER: r"\w*infra\w*|[np]?ir|swir|lwir|n|\w*edge|re|coastal\w*|thermal|yellow|pan\w*|ndvi",
    "red": r"r|red|rot|rouge|rojo|rosso|rood|röd|rød",
    "green": r"g|green|grün|gruen|vert|verde|groen|grön|grøn",
    "blue": r"b|blue|blau|bleu|azul|blu|blauw|blå",
}


class _Range(NamedTuple):
    shortest_nm: int
    best_nm: int
    longest_nm: int


_WAVELENGTHS = {"red": _Range(620, 660, 690), "green": _Range(520, 555, 580), "blue": _Range(440, 475, 510)}


def picture_bands(dataset: DatasetReader, source: Source) -> tuple[int, ...]:
    """Three bands in RGB order, or the one that is grey or has a palette."""
    if dataset.count == 1 or dataset.colorinterp[1:] == (ColorInterp.alpha,):
        return (1,)
    # Descriptions come first: GDAL tags any three 8-bit bands as RGB unless it is told otherwise.
    described = {band: _described_color(dataset, band) for band in dataset.indexes}
    tagged = {band: _named_color({tag.name}) for band, tag in enumerate(dataset.colorinterp, 1)}
    for colors in (described, tagged):
        if set(_RGB) <= set(colors.values()):
            bands = tuple(_best_band(dataset, colors, color) for color in _RGB)
            break
    else:
        bands = (1, 2, 3) if dataset.count in (3, 4) else ()
    known = {band: described[band] or tagged[band] for band in dataset.indexes}
    if bands and all(known[band] in (None, color) for band, color in zip(bands, _RGB, strict=True)):
        return bands
    if bands:
        said = ", ".join(dataset.descriptions[band - 1] or known[band] or "unnamed" for band in known)
        raise SceneError(
            f"{source} has the bands {said}, so its colours are not true: scan the RGB image instead, or "
            f"accept inexact colours with --bands {','.join(map(str, _nearest_bands(known)))}"
        )
    raise SceneError(
        f"{source} has {dataset.count} bands and does not say which are red, green and blue: "
        "name them with --bands, such as --bands 5,3,2 (radar cannot be scanned)"
    )


def _words(description: str | None) -> set[str]:
    # A lone letter before a number, as in "B4" or "B_04", counts bands.
    text = re.sub(r"(?<![^\W_])[^\W\d_][ _-]?\d{1,2}(?!\d)", " ", description or "")
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def _named_color(words: set[str]) -> str | None:
    return next((c for c, pattern in _WORDS.items() if any(re.fullmatch(pattern, w) for w in words)), None)


def _described_color(dataset: DatasetReader, band: int) -> str | None:
    # Words that all bands share, such as the name of a place, say nothing about one of them.
    words = [_words(description) for description in dataset.descriptions]
    if named := _named_color(words[band - 1] - set.intersection(*words)):
        return named
    if nm := _wavelength_nm(dataset, band):
        return next((c for c, r in _WAVELENGTHS.items() if r.shortest_nm <= nm <= r.longest_nm), _OTHER)
    return None


def _wavelength_nm(dataset: DatasetReader, band: int) -> float | None:
    """From the band's metadata, or from a description such as `668 nm` or `Red-668`."""
    tags = dataset.tags(band, ns="IMAGERY") | dataset.tags(band)
    stated = tags.get("wavelength") or tags.get("CENTRAL_WAVELENGTH_UM") or ""
    if re.fullmatch(r"\d+(\.\d+)?", stated):
        return float(stated) * 1000 if float(stated) < 100 else float(stated)
    description = dataset.descriptions[band - 1] or ""
    number = re.search(r"(?<![\d.])([4-9]\d\d(?:\.\d+)?)(?!\d) ?(nm|nano)?", description, re.IGNORECASE)
    return float(number[1]) if number and (number[2] or _named_color(_words(description))) else None


def _best_band(dataset: DatasetReader, colors: dict[int, str | None], color: str) -> int:
    """Some cameras have two bands of each colour."""
    best_nm = _WAVELENGTHS[color].best_nm
    bands = [band for band in colors if colors[band] == color]
    return min(bands, key=lambda band: abs((_wavelength_nm(dataset, band) or best_nm) - best_nm))


def _nearest_bands(known: dict[int, str | None]) -> list[int]:
    """Each colour's own band, else one of no stated colour, else green, which lies between the others."""
    own = {color: band for band, color in reversed(known.items())}
    unnamed = (band for band, color in known.items() if color is None)
    return [own.get(color) or next(unnamed, None) or own.get("green", 1) for color in _RGB]
