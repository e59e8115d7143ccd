"""Keeping passwords, tokens and signatures out of everything that we print or store.

Nothing tries to tell a secret from a harmless setting. Of an address only the scheme, the host and the path
are shown, and of a connection string only the settings that are known to name the data.
"""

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


def redact(text: str) -> str:
    """Take the password and the query out of every URL in the text, and passwords out of settings."""
    text = _ESCAPED_URL.sub(lambda url: unquote(url[0]), text)
    text = _AFTER_PATH.sub(r"\1", _LOGIN.sub("", text))
    return _PASSWORD.sub(r"\1=…", text)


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
    member = _ZIP_MEMBER.fullmatch(address)
    if member and not shown.endswith(name := member[1] or member[2]):
        shown += name
    return shown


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
