"""A service's address, taken apart from whichever form it was pasted in."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import PurePosixPath
from urllib.parse import quote, unquote, unquote_plus

from aerialscan.imagery.secrets import HIDDEN, shown_address, split_login, with_login, without_secrets_of

_ADDRESS = re.compile(r"\s*(?:(wms|wmts|xyz):)?(https?://[^?\s][^?]*?)(?:\?([^#]*?))?(?:#[^@]*?)?\s*", re.I)
_GDALS_WMTS_OPTION = re.compile(r",((?:layer|style|tilematrixset|tilematrix|zoom_level)=[^,&]*)", re.I)
_PLACEHOLDER = re.compile(r"\$?(?:\{|%7B)([\w:,-]+?)(?:\}|%7D)", re.I)
_TILE_NUMBER = re.compile(r"\{(?:z|zoom|q|quadkey|tilematrix)\}", re.I)
_PROGRAM_SUFFIXES = ("", ".xml", ".php", ".cgi", ".fcgi", ".exe", ".ashx", ".aspx", ".svc", ".map", ".qgs")
_NAMING_SETTINGS = ("map", "layers", "layer", "time")
"""Those that say which imagery is meant, and so are shown."""
_MORE_SETTINGS = re.compile(r"[;?]|,\w+=|%3F|%26|%40|@", re.IGNORECASE)
_OF_ONE_REQUEST = (
    *("service", "request", "version", "acceptversions", "wmtver", "exceptions", "format", "format_options"),
    *("layers", "styles", "crs", "srs", "bbox", "width", "height", "transparent", "bgcolor", "tiled", "dpi"),
    *("layer", "style", "tilematrixset", "tilematrix", "tilerow", "tilecol", "zoom_level"),
)


class Protocol(StrEnum):
    WMS = "WMS"
    WMTS = "WMTS"
    XYZ = "XYZ"


@dataclass(frozen=True)
class Address:
    """Its fields may hold secrets. `str()` is safe to show."""

    endpoint: str = field(repr=False)
    """The URL up to its query."""
    settings: tuple[str, ...] = field(repr=False)
    """The query's `name=value` pairs, as they were spelt, since a signature can depend on that."""
    protocol: Protocol | None
    """None for a bare endpoint, which may yet turn out to be a file."""

    @staticmethod
    def parse(text: str) -> Address | None:
        """None for what cannot be a service: a path, or the URL of a file."""
        login, text = split_login(text)
        options = []
        if text.lower().startswith("wmts:"):
            options, text = _GDALS_WMTS_OPTION.findall(text), _GDALS_WMTS_OPTION.sub("", text)
        text = _PLACEHOLDER.sub(r"{\1}", text.replace("&amp;", "&"))
        if not (match := _ADDRESS.fullmatch(text)):
            return None
        prefix, endpoint, query = match.groups("")
        settings = tuple(quote(s, "%=+/:,;@!$'()*{}[]?") for s in (*query.split("&"), *options) if s)
        address = Address(with_login(endpoint, login), settings, None)
        if _TILE_NUMBER.search(text):
            return replace(address, protocol=Protocol.XYZ)
        request, service = address.setting("request").lower(), address.setting("service").upper()
        if "WMTS" in (prefix.upper(), service) or request == "gettile" or _is_rest(endpoint):
            return replace(address, protocol=Protocol.WMTS)
        if "WMS" in (prefix.upper(), service) or request == "getmap":
            return replace(address, protocol=Protocol.WMS)
        suffix = re.search(r"\.[a-z]\w*$", address.path, re.I)
        return address if (suffix[0].lower() if suffix else "") in _PROGRAM_SUFFIXES or request else None

    def __str__(self) -> str:
        naming = [_MORE_SETTINGS.split(s)[0] for s in self.settings if _name(s) in _NAMING_SETTINGS]
        return self._prefix + shown_address(self.endpoint) + ("?" + "&".join(naming) if naming else "")

    @property
    def whole(self) -> str:
        """With its secrets, in a form that `parse` takes."""
        return self._prefix + self.url()

    @property
    def name(self) -> str:
        """For a file: the layer's, or else the last word of the path, or the host. It has no suffix."""
        parts = PurePosixPath(unquote(shown_address(self.endpoint)).partition("{z")[0]).parts[1:]
        words = [p for p in parts if not re.search(rf"[{{{HIDDEN}]|^[\d.]+$|capabilities", p, re.I)]
        name = self.layer or (words[-1] if words else "tiles")
        return re.sub(r"[^\w-]+", "-", name).strip("-")[:80] or "tiles"

    @property
    def path(self) -> str:
        return re.sub(r"^\w+://[^/]*", "", self.endpoint)

    @property
    def layer(self) -> str:
        return self.setting("layers") or self.setting("layer")

    @property
    def own_settings(self) -> tuple[str, ...]:
        """Those that go with every request, such as a key, a map file or a date."""
        return tuple(setting for setting in self.settings if _name(setting) not in _OF_ONE_REQUEST)

    def setting(self, name: str) -> str:
        """The value, or "". `name` is in lower case."""
        return next((unquote_plus(s.partition("=")[2]) for s in self.settings if _name(s) == name), "")

    def with_setting(self, name: str, value: str) -> Address:
        others = (setting for setting in self.settings if _name(setting) != name)
        return replace(self, settings=(*others, f"{name}={quote(value, ',:')}"))

    def url(self, settings: tuple[str, ...] | None = None) -> str:
        query = "&".join(self.settings if settings is None else settings)
        return f"{self.endpoint}?{query}" if query else self.endpoint

    def capabilities_url(self, protocol: Protocol) -> str:
        if self.path.lower().endswith(".xml"):
            return self.url(self.own_settings)
        asked = [f"SERVICE={protocol}", "REQUEST=GetCapabilities"]
        if self.setting("version") and protocol is Protocol.WMS:
            asked.append(f"VERSION={quote(self.setting('version'))}")
        return self.url((*self.own_settings, *asked))

    def quoted(self, words: str) -> str:
        """What a server or GDAL said, on one line and without this address's secrets."""
        secret = self.url(self.settings if self.protocol is Protocol.XYZ else self.own_settings)
        return " ".join(without_secrets_of(secret, words).split()).rstrip(".")[:300]

    @property
    def _prefix(self) -> str:
        return f"{self.protocol}:" if self.protocol in (Protocol.WMS, Protocol.WMTS) else ""


def _name(setting: str) -> str:
    return setting.partition("=")[0].lower()


def _is_rest(endpoint: str) -> bool:
    return endpoint.lower().endswith("wmtscapabilities.xml")
