"""Keeping passwords, tokens and signatures out of everything that we print or store.

Of a URL only the scheme, the host and the path are shown, and of a connection string only the settings that
are known to name the data. A key can be part of a path too, so a web address shows only those folders that
read as plain words or numbers. A digest stands for each of the others, and keeps two addresses apart.
"""

import hashlib
import html
import re
from urllib.parse import quote, unquote

_LOGIN = re.compile(
    r"""(?<=://)
        # user:password@, which people leave unescaped, but not a host and its port
        (?: [^/\s:?#@\[&;]* : (?!\d+(?:[/?#&;]|$)) [^@\s]* @ )?
        # a token, or the rest of a password with an @, but not a setting that follows the host
        (?: (?: (?![&;][\w.-]+=) [^/\s?#] )* @ )?
    """,
    re.VERBOSE,
)
_SETTINGS = r"[?#]|%3[fF]|[&;,][\w.-]+="
"""Where a URL's path ends: at its query, which may be escaped, or at settings that lack the question mark."""
_AFTER_PATH = re.compile(rf"((?:://|/vsi)\S*?)(?:{_SETTINGS})\S*")
_ESCAPED_URL = re.compile(r"\w+%3A%2F%2F\S*", re.IGNORECASE)
_PASSWORD = re.compile(r"""\b(password|pwd|\w*key|\w*token)=(?:'[^']*'|"[^"]*"|\S+)""", re.IGNORECASE)
_CURL_WITH_OPTIONS = re.compile(r"(.*?/vsi\w+)\?(?:.*?&)??(?:url|file)=([^&]*)", re.DOTALL)
_ZIP_MEMBER = re.compile(r"(?:zip|tar)\+.*(![\w/ -]+\.\w+)|/vsi(?:zip|tar)/\{.*(\}[\w/ -]+\.\w+)")
_NAMING_SETTING = re.compile(r"(?<![^:\s,])(?:dbname|schema|table|mosaic)='?([\w.-]+)")
_SHORTEST_SECRET = 4
HIDDEN = "…"
_WEB_PATH = re.compile(r"((?:https?|ftp)://[^/\s]*/)([^\s'\"!]*)", re.IGNORECASE)
_PLAIN_WORD = re.compile(
    r"(?:[A-Z]?[a-z]{1,14}|(?:[A-Z][a-z]{2,11}){2,4}|[A-Z]{1,6})?\d{0,5}[a-z]{0,3}|\d{6,8}"
)
_SECRET_WORD = re.compile(r"key|token|secret|passw|auth|session|licen[cs]e|^sig", re.IGNORECASE)
_FILE_NAME = re.compile(
    r".*\.(?:tiff?|jp2|j2k|vrt|jpe?g|png|webp|img|ecw|sid|zip|tar|gpkg|mbtiles|nc)\W*", re.I
)
_PROTOCOL_WORD = re.compile(r"WMT?S(?:Capabilities|Server)|\{[\w-]+\}", re.IGNORECASE)


def redact(text: str) -> str:
    """Take the password and the query out of every URL in the text, and passwords out of settings."""
    text = _ESCAPED_URL.sub(lambda url: unquote(url[0]), text)
    text = _AFTER_PATH.sub(r"\1", _LOGIN.sub("", text))
    return _PASSWORD.sub(r"\1=…", _without_keys_in_paths(text))


def split_login(url: str) -> tuple[str, str]:
    """`user:password` or "", and the URL without it."""
    login = _LOGIN.search(url)
    return (login[0].removesuffix("@"), _LOGIN.sub("", url, count=1)) if login else ("", url)


def with_login(url: str, login: str) -> str:
    """`login` is `user:password`, escaped or not."""
    return url.replace("://", f"://{quote(unquote(login), ':')}@", 1) if login else url


def shown_address(address: str) -> str:
    """What may be shown of a URL, a connection string or a service's description in XML.

    >>> shown_address("WMS:https://me:hunter2@example.org/wms?layers=ortho&token=abc")
    'WMS:https://example.org/wms'
    >>> shown_address("PG:dbname=city table=ortho password=hunter2")
    'PG:city.ortho'
    """
    if tag := re.match(r"\s*<(\w+)", address):
        url = re.search(r">\s*(\w+://[^<]*)", address)
        return f"{tag[1]}:{shown_address(html.unescape(url[1]))}" if url else tag[1]
    if curl := _CURL_WITH_OPTIONS.match(address):
        return f"{curl[1]}/{shown_address(unquote(curl[2]))}"
    if not re.match(r'(?:\w+:"?)*(?:/vsi|[\w+]+://)', address):
        driver = address.partition(":")[0]
        return f"{driver}:{'.'.join(_NAMING_SETTING.findall(_PASSWORD.sub('', address)))}"
    shown = re.split(_SETTINGS, _LOGIN.sub("", address))[0]
    shown = _without_keys_in_paths(shown)
    member = _ZIP_MEMBER.fullmatch(address)
    if member and not shown.endswith(name := member[1] or member[2]):
        shown += name
    return shown


def _without_keys_in_paths(text: str) -> str:
    def shown(url: re.Match[str]) -> str:
        parts = url[2].split("/")
        return url[1] + "/".join(
            part if _is_harmless(part, before) else HIDDEN + hashlib.sha256(part.encode()).hexdigest()[:6]
            for before, part in zip(["", *parts], parts, strict=False)
        )

    return _WEB_PATH.sub(shown, text)


def _is_harmless(part: str, before: str) -> bool:
    """Whether a part of a path is a file's name, or plain words that are not announced as a key."""
    if not part or part.startswith(HIDDEN) or _FILE_NAME.fullmatch(part):
        return True
    if _SECRET_WORD.search(part) or re.fullmatch(r"(?:api|access)?[_-]?(?:key|token|auth)s?", before, re.I):
        return False
    words = re.split(r"[\W_]+", _PROTOCOL_WORD.sub("", unquote(part)))
    # Groups of hexadecimal digits can each look like a word and a number.
    is_hexadecimal = re.fullmatch(r"(?=.*[a-f])[\da-f-]{8,}", part, re.IGNORECASE)
    return not is_hexadecimal and all(map(_PLAIN_WORD.fullmatch, words))


def without_secrets_of(address: str, text: str) -> str:
    """Redact a message about an address, which GDAL or a server may have quoted in pieces."""
    shown = shown_address(address)
    text = redact(text.replace(address, shown))
    pieces = {
        spelling
        for whole in (address, unquote(address), unquote(unquote(address)))
        for piece in re.split(r"""[\s?#&;,=:@/<>'"]""", whole)
        for spelling in (piece, quote(piece))
        if len(piece) >= _SHORTEST_SECRET and piece not in shown
    }
    for piece in sorted(pieces, key=len, reverse=True):
        text = text.replace(piece, "…")
    return text
