"""From an open raster layer to the SCENE that the command reads."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode, urlsplit, urlunsplit

from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProviderRegistry,
    QgsRasterLayer,
)
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkProxyQuery, QNetworkRequest

_PROXY_SCHEMES = {QNetworkProxy.ProxyType.HttpProxy: "http", QNetworkProxy.ProxyType.Socks5Proxy: "socks5h"}


@dataclass(frozen=True)
class Scene:
    address: str = field(repr=False)
    crs: str | None = None
    """That the user gave to a file without one."""
    environment: dict[str, str] = field(default_factory=dict, repr=False)
    """GDAL's settings for the login and the proxy."""


def scene_of(layer: QgsRasterLayer) -> Scene:
    if layer.providerType() == "gdal":
        return _with_assigned_crs(_of_gdal(layer), layer)
    if layer.providerType() == "wms":
        return _of_service(layer)
    raise QgsProcessingException(
        f"{layer.name()} is neither a file nor a WMS, WMTS or XYZ service: "
        "save it as a GeoTIFF with Export → Save As, and scan that"
    )


def _of_gdal(layer: QgsRasterLayer) -> Scene:
    """QGIS adds a saved login and open options to GDAL's name of a raster."""
    registry = QgsProviderRegistry.instance()
    parts = registry.decodeUri("gdal", layer.source())
    login, options = parts.pop("authcfg", ""), parts.pop("openOptions", [])
    address = registry.encodeUri("gdal", parts) if login or options else layer.source()
    environment = {}
    if "://" in address and not address.startswith("vrt://"):
        url = address[address.rfind("/", 0, address.index("://")) + 1 :]
        environment = _request_settings(layer, url, {}, login)
    if options:
        address = _viewed_with(address, "oo", ",".join(options))
    return Scene(address, environment=environment)


def _with_assigned_crs(scene: Scene, layer: QgsRasterLayer) -> Scene:
    """`--crs` yields to a file's own CRS, so one that the user set against it goes through a view."""
    own, assigned = layer.dataProvider().crs(), layer.crs()
    if not assigned.isValid() or assigned == own:
        return scene
    if not own.isValid():
        return Scene(scene.address, crs=_definition(assigned), environment=scene.environment)
    return Scene(_viewed_with(scene.address, "a_srs", _definition(assigned)), environment=scene.environment)


def _definition(crs: QgsCoordinateReferenceSystem) -> str:
    if crs.authid().startswith(("EPSG:", "ESRI:")):
        return crs.authid()
    wkt = crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED)
    return wkt.replace("&", "and")  # which only its names can hold, and which would end a view's setting


def _viewed_with(address: str, setting: str, value: str) -> str:
    """As a `vrt://` view, which GDAL makes without a file."""
    view = address if address.startswith("vrt://") else f"vrt://{address}"
    return f"{view}{'&' if '?' in view else '?'}{setting}={value}"


def _of_service(layer: QgsRasterLayer) -> Scene:
    source = QgsDataSourceUri()
    source.setEncodedUri(layer.source())
    url, kind = source.param("url"), source.param("type")
    if kind == "mbtiles":
        return Scene(QUrl(url).toLocalFile())
    if layer.temporalProperties().isActive():
        raise QgsProcessingException(
            f"{layer.name()} has several dates, and follows the Temporal Controller: "
            "give it one date in Layer Properties → Temporal"
        )
    environment = _request_settings(layer, url, _headers(source), source.authConfigId())
    if kind == "xyz":
        return Scene(url, environment=environment)
    query = _wmts_query(source) if source.hasParam("tileMatrixSet") else _wms_query(source)
    return Scene(_with_query(url, {**query, "FORMAT": source.param("format")}), environment=environment)


def _wms_query(source: QgsDataSourceUri) -> dict[str, str]:
    return {
        "SERVICE": "WMS",
        "REQUEST": "GetMap",
        "LAYERS": ",".join(source.params("layers")),
        "STYLES": ",".join(source.params("styles")),
        "CRS": source.param("crs"),
        **_wms_time(source),
    }


def _wms_time(source: QgsDataSourceUri) -> dict[str, str]:
    """QGIS keeps a layer's date as a range, whose ends may be the same."""
    if not source.param("time") or source.param("allowTemporalUpdates") == "false":
        return {}
    ends = source.param("time").split("/")
    if source.param("enableTime") == "false":
        ends = [end.partition("T")[0] for end in ends]
    return {"TIME": "/".join(dict.fromkeys(ends))}


def _wmts_query(source: QgsDataSourceUri) -> dict[str, str]:
    dimensions = [pair.partition("=") for pair in source.param("tileDimensions").split(";") if pair]
    return {
        "SERVICE": "WMTS",
        "REQUEST": "GetCapabilities",
        "LAYER": source.param("layers"),
        "STYLE": source.param("styles"),
        "TILEMATRIXSET": source.param("tileMatrixSet"),
        **{name.upper(): value for name, _, value in dimensions},
    }


def _with_query(url: str, settings: dict[str, str]) -> str:
    """The address's other settings stay as they are spelled, since a signature may depend on that."""
    parts = urlsplit(url)
    own = [pair for pair in parts.query.split("&") if pair and pair.split("=")[0].upper() not in settings]
    query = "&".join([*own, urlencode(settings, safe=",:/", quote_via=quote)])
    return urlunsplit(parts._replace(query=query))


def _headers(source: QgsDataSourceUri) -> dict[str, str]:
    """Those that a source string holds itself. QGIS 3.22 has only the referer and the login."""
    given = source.httpHeaders().headers() if hasattr(source, "httpHeaders") else {}
    headers = {name: value for name, value in {"referer": source.param("referer"), **given}.items() if value}
    if source.username() or source.password():
        login = base64.b64encode(f"{source.username()}:{source.password()}".encode()).decode()
        headers["Authorization"] = f"Basic {login}"
    return headers


def _request_settings(layer: QgsRasterLayer, url: str, headers: dict[str, str], login: str) -> dict[str, str]:
    """Have GDAL send the headers that QGIS would send, and through the same proxy."""
    request = QNetworkRequest(QUrl(url))
    for name, value in headers.items():
        request.setRawHeader(name.encode(), value.encode())
    if login:
        unlocked, request = QgsApplication.authManager().updateNetworkRequest(request, login)
        if not unlocked:
            raise QgsProcessingException(
                f"The saved login of {layer.name()} cannot be read: enter QGIS's master password, "
                "or choose the login again in the layer's connection"
            )
    settings = _proxy_settings(url)
    lines = [
        bytes(name).decode() + ": " + bytes(request.rawHeader(name)).decode() + "\r\n"
        for name in request.rawHeaderList()
    ]
    if lines:
        settings["GDAL_HTTP_HEADERS"] = "".join(lines)
    return settings


def _proxy_settings(url: str) -> dict[str, str]:
    proxies = QgsNetworkAccessManager.instance().proxyFactory().queryProxy(QNetworkProxyQuery(QUrl(url)))
    if not proxies or proxies[0].type() not in _PROXY_SCHEMES:
        return {}
    proxy = proxies[0]
    settings = {"GDAL_HTTP_PROXY": f"{_PROXY_SCHEMES[proxy.type()]}://{proxy.hostName()}:{proxy.port()}"}
    if proxy.user():
        settings["GDAL_HTTP_PROXYUSERPWD"] = f"{quote(proxy.user())}:{quote(proxy.password())}"
    return settings
