"""A result's layers in the QGIS project: finding them, and loading or refreshing them."""

from __future__ import annotations

import hashlib
import itertools
import os
from pathlib import Path
from xml.etree import ElementTree

from qgis.core import (
    QgsDataProvider,
    QgsLayerTreeGroup,
    QgsLayerTreeLayer,
    QgsProcessingException,
    QgsProject,
    QgsProviderRegistry,
    QgsReadWriteContext,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal, pyqtSlot
from qgis.PyQt.QtXml import QDomDocument

_FROM_TOP = (
    *("stays", "cars"),
    *("kerbs", "footways", "streets"),
    *("zones", "coverage", "changes", "usage", "parking", "crossings", "surfaces"),
)
"""Among layers of one geometry type. Any other layer goes below the outlines and above what is filled."""
_RANK_OF_OTHERS = _FROM_TOP.index("coverage") + 0.5
_GEOMETRY_TYPES = (
    QgsWkbTypes.GeometryType.PointGeometry,
    QgsWkbTypes.GeometryType.LineGeometry,
    QgsWkbTypes.GeometryType.PolygonGeometry,
    QgsWkbTypes.GeometryType.UnknownGeometry,
)
_OUR_GROUP = "aerialscan/result"
_LOADED_STYLE = "aerialscan/style"
"""A layer's property: the digest of its style as it came from the file."""


def file_of(layer: QgsVectorLayer) -> Path | None:
    """The GeoPackage that a layer is read from."""
    if not isinstance(layer, QgsVectorLayer) or layer.providerType() != "ogr":
        return None
    path = Path(_source_parts(layer)["path"])
    return Path(os.path.realpath(path)) if path.suffix.lower() == ".gpkg" else None


def refuse_unsaved_edits(project: QgsProject | None, path: Path) -> None:
    """The command reads the file, so it would miss them, or replace the layer beneath them."""
    for layer in _layers_from(project, path) if project else ():
        if layer.isModified():
            raise QgsProcessingException(
                f"{layer.name()} has unsaved edits: save or discard them, then run again"
            )


class _Loader(QObject):
    """Only the main thread may change the project, and the steps of a model end on another."""

    asked = pyqtSignal(QgsProject, str, bool)

    def __init__(self) -> None:
        super().__init__()
        self.asked.connect(self._show)

    @pyqtSlot(QgsProject, str, bool)
    def _show(self, project: QgsProject, path: str, add: bool) -> None:
        _refresh_open_layers(project, Path(path))
        if add:
            _add_missing_layers(project, Path(path))


_loader = _Loader()


def show(project: QgsProject, path: Path, add: bool) -> None:
    """Bring the file's open layers up to date and, with `add`, load its other layers into their group."""
    _loader.asked.emit(project, str(path), add)


def _source_parts(layer: QgsVectorLayer) -> dict:
    return QgsProviderRegistry.instance().decodeUri("ogr", layer.source())


def _table_of(layer: QgsVectorLayer) -> str:
    return (_source_parts(layer).get("layerName") or "").lower()


def _layers_from(project: QgsProject, path: Path) -> list[QgsVectorLayer]:
    real = Path(os.path.realpath(path))
    return [layer for layer in project.mapLayers().values() if file_of(layer) == real]


def _refresh_open_layers(project: QgsProject, path: Path) -> None:
    """In place, so that their names, filters, joins and places in layouts stay."""
    layers = [layer for layer in _layers_from(project, path) if not layer.isModified()]
    for layer in layers:
        layer.reload()  # QGIS shares connections to a file, and they remember its old tables
    for layer in layers:
        _reopen(layer)
        if not layer.isValid() and layer.customProperty(_LOADED_STYLE):
            project.removeMapLayer(layer)


def _reopen(layer: QgsVectorLayer) -> None:
    """A style that the user changed stays, unless the CRS changed, for which that of the cars is made."""
    restyled = layer.customProperty(_LOADED_STYLE) != _style_digest(layer)
    assigned_crs, stored_crs, editing = layer.crs(), layer.dataProvider().crs(), layer.isEditable()
    if editing:
        layer.rollBack()  # it has no edits, but its buffer has the old fields
    if _table_of(layer) in _FROM_TOP:
        layer.removeSelection()  # the keys may be those of other features now
    layer.setDataSource(layer.source(), layer.name(), "ogr", QgsDataProvider.ProviderOptions(), False)
    if not layer.isValid():
        return
    same_crs = layer.dataProvider().crs() == stored_crs
    if not (restyled and same_crs):
        layer.loadDefaultStyle()
        layer.setCustomProperty(_LOADED_STYLE, _style_digest(layer))
    if same_crs:
        layer.setCrs(assigned_crs)
    if editing:
        layer.startEditing()
    layer.triggerRepaint()


def _style_digest(layer: QgsVectorLayer) -> str:
    document, context = QDomDocument(), QgsReadWriteContext()
    style = document.appendChild(document.createElement("style"))
    for part in (layer.renderer(), layer.labeling()):
        if part is not None:
            style.appendChild(part.save(document, context))
    text = f"{ElementTree.canonicalize(document.toString())} {layer.opacity()} {layer.labelsEnabled()}"
    return hashlib.sha256(text.encode()).hexdigest()


def _add_missing_layers(project: QgsProject, path: Path) -> None:
    open_tables = {_table_of(layer) for layer in _layers_from(project, path)}
    missing = [
        table
        for table in QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(str(path))
        if table.wkbType() != QgsWkbTypes.Type.NoGeometry and table.name().lower() not in open_tables
    ]
    if not missing:
        return
    group = _group_of(project, path) or _new_group(project, path)
    for table in missing:
        # Named with its group, since the algorithms' lists of layers show no groups.
        layer = QgsVectorLayer(f"{path}|layername={table.name()}", f"{group.name()} — {table.name()}", "ogr")
        layer.setCustomProperty(_LOADED_STYLE, _style_digest(layer))
        if project.addMapLayer(layer, False):
            node = group.insertLayer(_place_in(group, layer), layer)
            node.setExpanded(False)
            node.setItemVisibilityChecked("_kept" not in table.name())  # it would double its successor


def _group_of(project: QgsProject, path: Path) -> QgsLayerTreeGroup | None:
    """Known by its layers, since the user may rename it and the project may move."""
    for layer in _layers_from(project, path):
        node = project.layerTreeRoot().findLayer(layer.id())
        if node is not None and node.parent().customProperty(_OUR_GROUP):
            return node.parent()
    return None


def _new_group(project: QgsProject, path: Path) -> QgsLayerTreeGroup:
    root = project.layerTreeRoot()
    for name in itertools.chain([path.stem], (f"{path.stem} ({n})" for n in itertools.count(2))):
        group = root.findGroup(name)
        if group is None:
            group = root.insertGroup(0, name)
            group.setCustomProperty(_OUR_GROUP, True)
        if group.customProperty(_OUR_GROUP) and not group.children():
            break
    return group


def _place_in(group: QgsLayerTreeGroup, layer: QgsVectorLayer) -> int:
    for index, node in enumerate(group.children()):
        if (
            isinstance(node, QgsLayerTreeLayer)
            and file_of(node.layer())
            and _rank(node.layer()) > _rank(layer)
        ):
            return index
    return len(group.children())


def _rank(layer: QgsVectorLayer) -> tuple[int, float]:
    """Points lie on lines, and lines on polygons."""
    table, kind = _table_of(layer), layer.geometryType()
    return (
        _GEOMETRY_TYPES.index(kind) if kind in _GEOMETRY_TYPES else len(_GEOMETRY_TYPES),
        _FROM_TOP.index(table) if table in _FROM_TOP else _RANK_OF_OTHERS,
    )
