"""Runs in the system's Python, which has QGIS. Answers one JSON call a line, so that QGIS starts once."""

import json
import sys
import traceback

from qgis import analysis, core
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor


def load(path, name):
    """As dragging the file in does: with whatever default style it holds."""
    layer = core.QgsVectorLayer(f"{path}|layername={name}", name, "ogr")
    assert layer.isValid(), f"QGIS cannot open {name} of {path}"
    return layer


def render(path, layers, png, extent, size_px, crs=None):
    """`layers` are listed from the top. `extent` is in the project's CRS, by default the first layer's."""
    loaded = [load(path, name) for name in layers]
    settings = core.QgsMapSettings()
    settings.setLayers(loaded)
    settings.setDestinationCrs(core.QgsCoordinateReferenceSystem(crs) if crs else loaded[0].crs())
    settings.setOutputSize(QSize(*size_px))
    settings.setOutputDpi(96)
    settings.setExtent(core.QgsRectangle(*extent))
    settings.setBackgroundColor(QColor("white"))
    context = core.QgsExpressionContext()
    context.appendScope(core.QgsExpressionContextUtils.mapSettingsScope(settings))
    settings.setExpressionContext(context)
    job = core.QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    assert not job.errors(), [error.message for error in job.errors()]
    assert job.renderedImage().save(png)
    placed = job.takeLabelingResults()
    return sorted({label.labelText for label in placed.labelsWithinRect(settings.visibleExtent())})


def legend(path, name):
    layer = load(path, name)
    return [[item.label(), item.symbol().color().name()] for item in layer.renderer().legendSymbolItems()]


def icon(path, name, png):
    """What the layer tree shows beside a layer of one symbol."""
    layer = load(path, name)
    pixmap = core.QgsSymbolLayerUtils.symbolPreviewPixmap(layer.renderer().symbol(), QSize(16, 16))
    assert pixmap.save(png)


def save_style(path, name, style, color, as_default):
    """Layer Properties > Style > Save Style > In Database."""
    layer = load(path, name)
    symbol = core.QgsSymbol.defaultSymbol(layer.geometryType())
    symbol.setColor(QColor(color))
    layer.setRenderer(core.QgsSingleSymbolRenderer(symbol))
    error = layer.saveStyleToDatabase(style, "", as_default, "")
    assert not error, error


def styles(path, name):
    layer = load(path, name)
    own, _, names, _, _ = layer.listStylesInDatabase()
    return sorted(names[:own])


def add_feature(path, name, wkt, fields):
    layer = load(path, name)
    feature = core.QgsFeature(layer.fields())
    feature.setGeometry(core.QgsGeometry.fromWkt(wkt))
    for field, value in fields.items():
        feature[field] = value
    with core.edit(layer):
        assert layer.addFeature(feature)


def shortest_path(path, name, start, end):
    """Processing > Network analysis > Shortest path (point to point), as WKT. None if there is no route."""
    registry = core.QgsApplication.processingRegistry()
    if not registry.providerById("native"):
        registry.addProvider(analysis.QgsNativeAlgorithms(registry))
    parameters = {
        "INPUT": load(path, name),
        "START_POINT": ",".join(map(str, start)),
        "END_POINT": ",".join(map(str, end)),
        "OUTPUT": "memory:",
    }
    context = core.QgsProcessingContext()
    context.setProject(core.QgsProject.instance())
    algorithm = registry.createAlgorithmById("native:shortestpathpointtopoint")
    outputs, found = algorithm.run(parameters, context, core.QgsProcessingFeedback())
    return next(context.getMapLayer(outputs["OUTPUT"]).getFeatures()).geometry().asWkt() if found else None


def main():
    application = core.QgsApplication([], False)
    application.initQgis()
    # QGIS asks before it saves over a style, and nobody is there to answer.
    core.QgsSettings().setValue("qgis/overwriteStyle", True)
    calls = {
        call.__name__: call for call in (render, legend, icon, save_style, styles, add_feature, shortest_path)
    }
    print(json.dumps({"value": core.Qgis.version()}), flush=True)
    for line in sys.stdin:
        name, arguments = json.loads(line)
        try:
            answer = {"value": calls[name](**arguments)}
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
