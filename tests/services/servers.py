"""The example town from MapServer (WMS) and MapProxy (WMTS, XYZ), behind a proxy that can fail."""

import io
import json
import os
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from PIL import Image, ImageDraw, ImageFont

from tests.support import picture

KEY = "Zq7Kx9f2LmW4"
_LAYER = 'LAYER NAME "{0}" TYPE RASTER STATUS ON DATA "{0}.tif" PROCESSING "RESAMPLE=BILINEAR" METADATA "wms_title" "{1}" END PROJECTION "init=epsg:32632" END END'  # noqa: E501
_MAP = """MAP NAME "city" EXTENT {extent} PROJECTION "init=epsg:32632" END
OUTPUTFORMAT NAME "png" DRIVER "AGG/PNG" MIMETYPE "image/png" IMAGEMODE RGB FORMATOPTION "COMPRESSION=1" END
WEB METADATA "wms_enable_request" "*" "wms_onlineresource" "http://127.0.0.1:9/internal?" "wms_srs" "{crs}" END END
{layers} END"""  # noqa: E501
_MAPPROXY = """
import sys
from wsgiref.simple_server import make_server
from mapproxy.wsgiapp import make_wsgi_app
server = make_server("127.0.0.1", 0, make_wsgi_app(sys.argv[1]))
print(server.server_port, flush=True)
server.serve_forever()
"""


class Reply(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()


class Seen(NamedTuple):
    path: str
    headers: dict
    at: float


def lettered(text, size, background="white", kind="PNG", font_px=14):
    image = Image.new("RGB" if kind == "JPEG" else "RGBA", (size, size), background)
    ImageDraw.Draw(image).text((8, size // 3), text, "black", ImageFont.load_default(font_px))
    image.save(content := io.BytesIO(), kind)
    return content.getvalue()


@contextmanager
def real_servers(folder):
    """Yields a function from a path and query to the real reply, which it remembers."""
    town = picture()
    town.save(folder / "ortho.tif")
    town.holding(town.pixels[:, ::-1]).save(folder / "older.tif")
    extent = " ".join(map(str, town.outline.bounds))
    ortho, older = _LAYER.format("ortho", "Ortho 2024"), _LAYER.format("older", "Ortho 2019")
    for name, crs, layers in (
        ("one", "EPSG:4326 EPSG:3857 EPSG:32632 EPSG:3044", ortho),
        ("two", "EPSG:32632", older + "\n" + ortho),
    ):
        (folder / f"{name}.map").write_text(_MAP.format(extent=extent, crs=crs, layers=layers))
    (folder / "mapserver.conf").write_text(
        f'CONFIG MAPS one "{folder}/one.map" two "{folder}/two.map" END END'
    )
    environment = {"PATH": os.defpath, "MAPSERVER_CONFIG_FILE": str(folder / "mapserver.conf")}

    @cache
    def answer(path, host="127.0.0.1"):
        if wms := re.fullmatch(r"/wms\?(.*)", path):
            cgi = {**environment, "REQUEST_METHOD": "GET", "QUERY_STRING": wms[1]}
            head, _, body = subprocess.check_output(["mapserv"], env=cgi).partition(b"\r\n\r\n")
            return Reply(200, body, tuple(line.split(": ", 1) for line in head.decode().splitlines()))
        try:
            reply = build_opener(ProxyHandler({})).open(
                Request(f"http://127.0.0.1:{port}{path}", None, {"Host": host})
            )
        except HTTPError as error:
            reply = error
        with reply:
            return Reply(reply.status, reply.read(), (("Content-Type", reply.headers["Content-Type"]),))

    with proxy(answer) as source:
        (folder / "mapproxy.yaml").write_text(json.dumps(_mapproxy_settings(source.url, town)))
        command = ["/usr/bin/python3", "-I", "-c", _MAPPROXY, folder / "mapproxy.yaml"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
        ) as process:
            try:
                port = int(process.stdout.readline())
                yield answer
            finally:
                process.kill()


def _mapproxy_settings(url, town):
    left, _, _, top = town.outline.bounds
    web = {"base": "GLOBAL_WEBMERCATOR"}
    grids = {
        "web": web | {"num_levels": 21},
        "shallow": web | {"num_levels": 20},
        "retina": web | {"num_levels": 20, "tile_size": [512, 512]},
        "geo": {"base": "GLOBAL_GEODETIC", "origin": "nw", "num_levels": 22},
        "utm": {
            "srs": "EPSG:32632",
            "bbox": [left - 3840, top - 3840, left + 3840, top + 3840],
            "origin": "nw",
            "res": [30, 0.6, 0.3, 0.15, 0.075],
        },
    }
    request = {"url": f"{url}/wms?map=one", "layers": "ortho", "transparent": True}
    coverage = {"bbox": town.outline.bounds, "srs": "EPSG:32632"}
    return {
        "services": {"wmts": {"kvp": True, "restful": True}, "tms": {"use_grid_names": True, "origin": "nw"}},
        "layers": [{"name": "ortho", "title": "Ortho", "sources": ["tiles"]}],
        "caches": {
            "tiles": {
                "grids": list(grids),
                "sources": ["wms"],
                "meta_size": [3, 3],
                "meta_buffer": 0,
                "cache": {"type": "file", "use_grid_names": True},
            }
        },
        "sources": {"wms": {"type": "wms", "req": request, "coverage": coverage}},
        "grids": grids,
        "globals": {"image": {"paletted": False}},
    }


class Proxy(ThreadingHTTPServer):
    """`fault` takes a tile's path and the number of tile requests so far, and returns a Reply or None."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.url = answer, f"http://127.0.0.1:{self.server_port}"
        self.fault = lambda path, number: None
        self.needs_key = False
        self.seen, self.tiles = [], []
        self.open_now = self.most_open = 0
        self.lock = threading.Lock()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, seen = self.server, Seen(self.path, dict(self.headers), time.monotonic())
        is_tile = "capabilities" not in self.path.lower()
        with server.lock:
            server.seen.append(seen)
            server.tiles += [seen] if is_tile else []
            number = len(server.tiles)
            server.open_now += 1
            server.most_open = max(server.most_open, server.open_now)
        reply = server.fault(self.path, number) if is_tile else None
        if server.needs_key and KEY not in self.path:
            reply = Reply(401, b"A key is required")
        plain = re.sub(rf"^http://[^/]*|/{KEY}|token={KEY}&?", "", self.path).rstrip("?&")
        reply = reply or server.answer(plain, self.headers["Host"] if not is_tile else "127.0.0.1")
        with server.lock:
            server.open_now -= 1
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **dict(reply.headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


@contextmanager
def proxy(answer):
    with Proxy(answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
