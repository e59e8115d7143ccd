"""Open vector layers as files for the command.

Every layer is copied, even one that is a file already. Only a copy has what the user sees: the selection,
the filter, unsaved edits, joined and virtual fields, and the CRS that was assigned in QGIS.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeedback,
    QgsRectangle,
    QgsVectorFileWriter,
    QgsWkbTypes,
)

_LONGEST_NAME = 60


@dataclass(frozen=True)
class Features:
    """Taken on QGIS's main thread, and safe to write on another."""

    name: str
    fields: QgsFields
    crs: QgsCoordinateReferenceSystem
    rows: Iterable[QgsFeature]

    @staticmethod
    def of_source(source: QgsProcessingFeatureSource) -> Features:
        # The command repairs invalid shapes, where Processing would stop or drop them.
        rows = source.getFeatures(
            QgsFeatureRequest(), QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
        )
        return Features(source.sourceName(), source.fields(), source.sourceCrs(), rows)

    @staticmethod
    def of_extent(extent: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> Features:
        """In its own CRS: the box around it in another would hold more ground."""
        box = QgsFeature()
        box.setGeometry(QgsGeometry.fromRect(extent))
        return Features("extent", QgsFields(), crs, [box])

    def write(self, folder: Path, feedback: QgsProcessingFeedback) -> Path:
        """The file has the layer's name, since the command's messages and the result name the file."""
        folder.mkdir()
        path = folder / f"{file_name(self.name)}.gpkg"
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName, options.layerName, options.fileEncoding = "GPKG", "features", "UTF-8"
        # The user's fields may be named `fid` or `geom`, and hold anything.
        options.layerOptions = ["FID=aerialscan_key", "GEOMETRY_NAME=aerialscan_shape", "SPATIAL_INDEX=NO"]
        writer = QgsVectorFileWriter.create(
            str(path),
            self.fields,
            QgsWkbTypes.Type.Unknown,
            self.crs,
            QgsCoordinateTransformContext(),
            options,
        )
        written = writer.hasError() == QgsVectorFileWriter.WriterError.NoError and all(
            writer.addFeature(row) and not feedback.isCanceled() for row in self.rows
        )
        written, reason = written and writer.flushBuffer(), writer.errorMessage()
        del writer  # which alone closes the file
        if not written and not feedback.isCanceled():
            raise QgsProcessingException(
                f"{self.name} cannot be copied to {folder} ({reason}): check its fields, and the free space"
            )
        return path


def file_name(layer_name: str) -> str:
    return re.sub(r"\W+", "_", layer_name).strip("_")[:_LONGEST_NAME] or "layer"
