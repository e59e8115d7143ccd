"""Parameters for layers, which keep a layer's credentials out of Processing's log and history.

Processing writes each parameter there before an algorithm starts, and a layer as its whole source string,
with any password or key. These write a layer that is not a local file as its id, which reruns as well.
"""

from __future__ import annotations

import os
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterRasterLayer,
    QgsProcessingUtils,
    QgsProviderRegistry,
)


class _Discreet:
    """The last three methods are called by QGIS 3.24 and later."""

    def valueAsPythonString(self, value: Any, context: QgsProcessingContext) -> str:
        layer_id = _id_if_remote(value, context)
        if layer_id and isinstance(value, QgsProcessingFeatureSourceDefinition):
            return f"QgsProcessingFeatureSourceDefinition({layer_id!r}, {value.selectedFeaturesOnly})"
        return repr(layer_id) if layer_id else super().valueAsPythonString(value, context)  # type: ignore[misc]

    def valueAsJsonObject(self, value: Any, context: QgsProcessingContext) -> Any:
        return _id_if_remote(value, context) or super().valueAsJsonObject(value, context)  # type: ignore[misc]

    def valueAsString(self, value: Any, context: QgsProcessingContext) -> tuple[str, bool]:
        layer_id = _id_if_remote(value, context)
        return (layer_id, True) if layer_id else super().valueAsString(value, context)  # type: ignore[misc]

    def valueAsStringList(self, value: Any, context: QgsProcessingContext) -> tuple[list[str], bool]:
        layer_id = _id_if_remote(value, context)
        return ([layer_id], True) if layer_id else super().valueAsStringList(value, context)  # type: ignore[misc]


class RasterParameter(_Discreet, QgsProcessingParameterRasterLayer):
    pass


class FeaturesParameter(_Discreet, QgsProcessingParameterFeatureSource):
    pass


def _id_if_remote(value: Any, context: QgsProcessingContext) -> str | None:
    if isinstance(value, QgsProcessingFeatureSourceDefinition):
        value = value.source.staticValue()
    if isinstance(value, str):
        value = QgsProcessingUtils.mapLayerFromString(value, context, False)
    if not isinstance(value, QgsMapLayer):
        return None
    path = QgsProviderRegistry.instance().decodeUri(value.providerType(), value.source()).get("path")
    return None if path and os.path.exists(path) else value.id()
