"""Bringing a new scan into a layer that an analyst has corrected: a three-way merge with its baseline.

    a row of the layer is                          off the rescanned ground      on it
    the same as a feature of the new scan          stays                         stays
    ours: as in the baseline, with nothing added   is replaced                   is replaced
    theirs: edited, added or given values          stays                         goes to LAYER_kept
    withdrawn: in the baseline, but gone or theirs is not brought back           is scanned anew

A polygon that lies on both, as a street does, is cut along the border, and its two sides are joined.
"""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.results.geopackage import added, baseline, ledger, schema, systems
from aerialscan.results.geopackage.database import insert, is_view, quoted, select
from aerialscan.results.geopackage.keeping import free_name
from aerialscan.results.geopackage.ledger import State
from aerialscan.results.geopackage.rows import add_spatial_functions, blobs, parsed
from aerialscan.results.geopackage.schema import FeatureTable
from aerialscan.results.layer import Layer, Rescanned

_SAME_PLACE_M = 1.0
_HAIR_M = 1e-3
_ROWS_AT_ONCE = 2000
_CORRECTION_FIELD = "aerialscan_correction"


class SetAside(NamedTuple):
    layer: str
    features: int
    new_name: str


@dataclass
class _Feature:
    shape: shapely.Geometry
    values: dict[str, object]
    """By the field's name in lower case."""
    kind: int = 0


def needs_merging(db: sqlite3.Connection, layer: Layer) -> bool:
    """Otherwise the layer is replaced, as with --overwrite, which keeps an edited one whole."""
    table = schema.feature_table(db, layer.name)
    return bool(
        layer.rescanned
        and table
        and not is_view(db, layer.name)
        and table.columns.issuperset(layer.field_types)
        and table.srs_id == systems.srs_id_for(db, layer.crs)
        and baseline.stored(db, layer.name) is not None
        and ledger.state(db, layer.name) is State.EDITED
    )


def merge(db: sqlite3.Connection, layer: Layer) -> SetAside | None:
    """Gives what became of the corrections on rescanned ground, if there were any."""
    table, before = schema.feature_table(db, layer.name), baseline.stored(db, layer.name)
    assert table and layer.rescanned and before is not None
    add_spatial_functions(db)
    return _Merge(_Rows(db, table), layer, layer.rescanned, before).run()


class _Rows:
    """A layer's rows by key. Its triggers keep the index right."""

    def __init__(self, db: sqlite3.Connection, table: FeatureTable) -> None:
        self.db, self.table = db, table
        self._name, self._key = quoted(table.name), quoted(table.key_column)
        query = "SELECT upper(geometry_type_name) FROM gpkg_geometry_columns WHERE table_name = ?"
        (self.geometry_type,) = db.execute(query, [table.name]).fetchone()

    def survey(self, fields: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's key, its record, and whether the analyst has filled an added field, theirs or ours."""
        table = self.table
        measured = added.recorded_fields(table.name.lower(), table.columns)
        ours = {*fields, *measured, *map(added.record_of, measured)}
        own = [name for name in schema.field_types(self.db, table) if name.lower() not in ours]
        has_own = " OR ".join(["0", *(f"{quoted(name)} IS NOT NULL" for name in own)])
        columns = ", ".join(map(quoted, [table.geometry_column, *fields]))
        cursor = self.db.execute(f"SELECT {self._key}, {has_own}, {columns} FROM {self._name}")
        keys, filled, records = [], [], [np.empty(0, baseline.RECORD)]
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            keys += [row[0] for row in rows]
            filled += [row[1] for row in rows]
            shapes = np.array([parsed(row[2]) for row in rows], object)
            records.append(baseline.records(shapes, fields, (row[3:] for row in rows)))
        corrected = [key for _, key, _ in added.corrections(self.db, table)]
        return np.array(keys, int), np.concatenate(records), np.array(filled, bool) | np.isin(keys, corrected)

    def get(self, key: int) -> _Feature:
        (values,) = select(self.db, f"SELECT * FROM {self._name} WHERE {self._key} = ?", key)
        del values[self.table.key_column.lower()]
        shape = parsed(values.pop(self.table.geometry_column.lower()))
        return _Feature(shapely.make_valid(shape), values)

    def delete(self, keys: list[int]) -> None:
        self.db.executemany(f"DELETE FROM {self._name} WHERE {self._key} = ?", [(key,) for key in keys])

    def add(self, feature: _Feature, key: int | None = None) -> None:
        shape = feature.shape
        if self.geometry_type == "MULTIPOLYGON" and shape.geom_type == "Polygon":
            shape = shapely.MultiPolygon([shape])
        elif self.geometry_type == "MULTIPOINT" and shape.geom_type == "Point":
            shape = shapely.MultiPoint([shape])
        (blob,) = blobs(np.array([shape], object), self.table.srs_id)
        placed = {self.table.key_column: key, self.table.geometry_column: blob}
        insert(self.db, self.table.name, placed | feature.values)


class _Merge:
    def __init__(self, rows: _Rows, layer: Layer, rescanned: Rescanned, before: np.ndarray) -> None:
        self._rows, self._layer, self._rescanned = rows, layer, rescanned
        self._ground, self._metre = rescanned.shape, 1 / rescanned.unit_m
        shapely.prepare(self._ground)
        self._keys, self._records, is_filled = rows.survey(list(layer.field_types))
        digests = self._records["digest"]
        self._scanned = [baseline.records_of(batch) for batch in layer]
        is_current = np.isin(digests, np.concatenate(self._scanned)["digest"])
        is_ours = np.isin(digests, before["digest"]) & ~is_filled
        self._present = np.sort(digests[is_current])
        self._is_outdated, self._is_theirs = is_ours & ~is_current, ~is_ours & ~is_current
        self._withdrawn = before[~np.isin(before["digest"], digests[is_ours | is_current])]
        self._withdrawn_places = shapely.STRtree(self._places(self._withdrawn))
        self._row_places = shapely.STRtree(self._places(self._records[self._is_outdated]))

    def run(self) -> SetAside | None:
        cut: list[_Feature] = []
        for feature in self._new_features():
            wanted = self._not_withdrawn(feature)
            if wanted is feature.shape:
                self._rows.add(feature)
            else:
                cut += self._in_parts(wanted, feature)
        self._rows.delete(self._keys[self._is_outdated].tolist())
        aside = [*self._deleted_on_rescanned(), *self._theirs_on_rescanned(cut)]
        for feature in cut:
            self._rows.add(feature)
        schema.note_change(self._rows.db, self._rows.table)
        return self._set_aside(aside) if aside else None

    def _new_features(self) -> Iterator[_Feature]:
        for batch, records in zip(self._layer, self._scanned, strict=True):
            is_new = ~np.isin(records["digest"], self._present)
            new, kinds = batch.where(is_new), records["kind"][is_new].tolist()
            columns = {name: values.tolist() for name, values in new.fields.items()}
            for index, (shape, kind) in enumerate(zip(new.geometry, kinds, strict=True)):
                yield _Feature(shape, {name: values[index] for name, values in columns.items()}, kind)

    def _not_withdrawn(self, feature: _Feature) -> shapely.Geometry:
        """A new feature without the parts, off the rescanned ground, that the analyst has dealt with."""
        shape, near = feature.shape, self._withdrawn_places.query(feature.shape)
        places = self._withdrawn_places.geometries[near[self._withdrawn["kind"][near] == feature.kind]]
        if not len(places) or self._ground.covers(shape):
            return shape
        if shape.geom_type == "Point":
            return shapely.Point()
        outside = _polygons_of(shape - self._ground)
        is_dealt_with = np.array(
            [_is_mostly_in(part, places) and not self._continues_ours(part, feature.kind) for part in outside]
        )
        if not is_dealt_with.any():
            return shape
        # A hair wider, so that it overlaps what it is joined to.
        inside = shape & self._ground.buffer(_HAIR_M * self._metre, join_style="mitre")
        wide = [part for part in _polygons_of(inside) if not self._is_sliver(part)]
        return shapely.union_all([*wide, *outside[~is_dealt_with]])

    def _continues_ours(self, part: shapely.Polygon, kind: int) -> bool:
        rows = np.flatnonzero(self._is_outdated)[self._row_places.query(part)]
        keys = self._keys[rows[self._records["kind"][rows] == kind]].tolist()
        return _is_mostly_in(part, np.array([self._rows.get(key).shape for key in keys], object))

    def _theirs_on_rescanned(self, cut: list[_Feature]) -> Iterator[_Feature]:
        """Take them out. What stays of a polygon takes in the pieces of `cut` that continue it."""
        theirs = np.flatnonzero(self._is_theirs)
        for row in theirs[shapely.intersects(self._ground, self._places(self._records[theirs]))].tolist():
            key, kind = int(self._keys[row]), self._records["kind"][row]
            feature = self._rows.get(key)
            inside, is_area = feature.shape & self._ground, feature.shape.area > 0
            if inside.is_empty or (is_area and self._is_sliver(inside)):
                continue
            self._rows.delete([key])
            outside = _polygons_of(feature.shape - self._ground)
            if stays := [part for part in outside if not self._is_sliver(part)]:
                joins = [
                    piece
                    for piece in cut
                    if piece.kind == kind and shapely.intersects(stays, piece.shape).any()
                ]
                cut[:] = [piece for piece in cut if not any(piece is joined for joined in joins)]
                joined = shapely.union_all([*stays, *(piece.shape for piece in joins)])
                for index, part in enumerate(self._in_parts(joined, feature)):
                    self._rows.add(part, key if index == 0 else None)
                feature.shape = shapely.multipolygons(_polygons_of(inside))
            yield _Feature(feature.shape, feature.values | {_CORRECTION_FIELD: "edited or added"})

    def _deleted_on_rescanned(self) -> Iterator[_Feature]:
        """Only their bounds are known."""
        theirs = shapely.STRtree(self._places(self._records[self._is_theirs]))
        boxes = shapely.box(*self._withdrawn["bounds"].T)
        centres = shapely.points(self._withdrawn["bounds"].reshape(-1, 2, 2).mean(1))
        for index in np.flatnonzero(shapely.intersects(self._ground, centres)).tolist():
            place = self._withdrawn_places.geometries[index]
            rivals = theirs.geometries[theirs.query(place)]
            overlap = shapely.area(shapely.intersection(rivals, place))
            if not (overlap > shapely.area(shapely.union(rivals, place)) / 2).any():
                shape = boxes[index] if boxes[index].area else centres[index]
                yield _Feature(shape, {_CORRECTION_FIELD: "deleted or moved"})

    def _set_aside(self, features: list[_Feature]) -> SetAside:
        db, table = self._rows.db, self._rows.table
        name, types = free_name(db, self._layer.name), schema.field_types(db, table)
        types[_CORRECTION_FIELD] = "TEXT"
        kept = schema.create_layer(db, name, f"Multi{self._layer.geometry_type}", table.srs_id, types)
        schema.finish_layer(db, kept)
        rows = _Rows(db, kept)
        for feature in features:
            rows.add(feature)
        schema.note_change(db, kept)
        return SetAside(self._layer.name, len(features), name)

    def _in_parts(self, shape: shapely.Geometry, like: _Feature) -> list[_Feature]:
        parts = _polygons_of(shape)
        areas_m2 = self._rescanned.ground.area_m2(parts).round(2).tolist() if len(parts) else []
        return [
            _Feature(part, like.values | {"area_m2": area_m2}, like.kind)
            for part, area_m2 in zip(parts, areas_m2, strict=True)
        ]

    def _places(self, records: np.ndarray) -> np.ndarray:
        """Boxes, within which a feature of another scan is the same one."""
        reach = _SAME_PLACE_M * self._metre
        return shapely.box(*(records["bounds"] + (-reach, -reach, reach, reach)).T)

    def _is_sliver(self, shape: shapely.Geometry) -> bool:
        return bool(shape.area <= 2 * _HAIR_M * self._metre * shape.length)


def _polygons_of(shape: shapely.Geometry) -> np.ndarray:
    parts = shapely.get_parts(shapely.get_parts(shape))
    return parts[shapely.area(parts) > 0]


def _is_mostly_in(shape: shapely.Polygon, others: np.ndarray) -> bool:
    return bool(shapely.area(shapely.intersection(others, shape)).sum() > shape.area / 2)
