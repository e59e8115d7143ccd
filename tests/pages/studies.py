"""A measured town with a city's own names, and a study read back as a reader sees it."""

import base64
import io
import sqlite3
from contextlib import closing
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import shapely
from PIL import Image

import aerialscan
from tests.analysis import drawn

HOSTILE = '<img src=x onerror=alert(1)> & "St" </table><script>'
KERB_CARS = [drawn.car(x, 77.1, orientation=90) for x in (20, 26, 32, 38, 130, 136)]
CARS = [*(drawn.car(*xy) for xy in drawn.BAYS[:30]), *KERB_CARS, drawn.car(101, 130)]


def city_streets(main="Main St", crs=drawn.UTM):
    """The main street comes in two segments, which are spelt differently."""
    ends = [[(0, 80), (100, 80)], [(100, 80), (200, 80)], [(100, 0), (100, 160)]]
    names = [main, f" {main.upper()}", "Cross Rd"]
    return drawn.frame(
        shapely.linestrings(ends), crs, Surface="asphalt", FULLNAME=names, Code=["a", "b", "c"]
    )


def measured(folder, main="Main St", **options):
    path = drawn.result(folder / "town.gpkg", drawn.town(), CARS)
    return path, aerialscan.measure(path, streets=city_streets(main), **options)


def edit(path, *statements):
    """As QGIS does. The spatial index's triggers name functions that only a change of shape calls."""
    with closing(sqlite3.connect(path)) as db, db:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
            db.create_function(name, 1, lambda shape: 0)
        for statement in statements:
            db.execute(statement)


class Study(HTMLParser):
    def __init__(self, result, **options):
        super().__init__()
        self.path = aerialscan.report(result, result.with_suffix(".html"), overwrite=True, **options)
        self.source, self._builder = self.path.read_text("utf-8"), TreeBuilder()
        self.feed(self.source[self.source.index("<main>") : self.source.index("</main>") + 7])
        self.root = self._builder.close()

    def handle_starttag(self, tag, attrs):
        self._builder.start(tag, dict(attrs))

    def handle_endtag(self, tag):
        self._builder.end(tag)

    def handle_data(self, data):
        self._builder.data(data)

    def text(self, path="."):
        return " ".join("".join(element.itertext()) for element in self.root.findall(path))

    @property
    def first_screen(self):
        return self.text("header")

    def table(self, name):
        """The cells of each row, by its first."""
        rows = self.root.findall(f".//table[@id='{name}']/tbody/tr")
        return {first: rest for first, *rest in (["".join(cell.itertext()) for cell in row] for row in rows)}

    @property
    def map_names(self):
        return {text.text for text in self.root.findall(".//figure/svg/text")}

    def pixels(self, index=0):
        url = self.root.findall(".//image")[index].get("href")
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))), int)
