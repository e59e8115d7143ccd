"""Does in QGIS's Python what a user does with the plugin, in the new profile of an empty home folder.

Layers are named by their ids. Only the main window is a stand-in.
"""

import faulthandler
import json
import os
import sys
import traceback
from pathlib import Path
from unittest.mock import MagicMock

from qgis import core, gui, utils
from qgis.PyQt.QtCore import QEventLoop, QSize
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QMainWindow, QTextEdit

project = core.QgsProject.instance


class Log(core.QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.said = {"errors": [], "warnings": [], "lines": [], "progress": []}
        self.progressChanged.connect(self.said["progress"].append)

    def reportError(self, text, fatalError=False):
        self.said["errors"].append(text)

    def pushWarning(self, text):
        self.said["warnings"].append(text)

    def pushConsoleInfo(self, text):
        self.said["lines"].append(text)

    pushInfo = pushCommandInfo = pushConsoleInfo


def install(archive):
    """Plugins > Manage and Install Plugins > Install from ZIP."""
    import pyplugin_installer

    pyplugin_installer.installer_data.repositories.checkingOnStart = lambda: False
    # Later releases use settings that the main window registers.
    pyplugin_installer.installer.QgsSettingsTree = pyplugin_installer.installer_data.QgsSettingsTree = (
        MagicMock()
    )
    pyplugin_installer.instance().installFromZipFile(archive)
    return algorithms()


def algorithms():
    provider = core.QgsApplication.processingRegistry().providerById("aerialscan")
    return sorted(algorithm.id() for algorithm in provider.algorithms()) if provider else []


def disable():
    assert utils.unloadPlugin("aerialscan_qgis")
    return algorithms()


def enable():
    assert utils.loadPlugin("aerialscan_qgis") and utils.startPlugin("aerialscan_qgis")
    return algorithms()


def set_command(path):
    from processing.core.ProcessingConfig import ProcessingConfig

    ProcessingConfig.setSettingValue("AERIALSCAN_COMMAND", path)


def set_environment(variables):
    """Gives the values that they had. None is unset."""
    earlier = {name: os.environ.pop(name, None) for name in variables}
    os.environ.update({name: value for name, value in variables.items() if value is not None})
    return earlier


def set_proxy(settings):
    core.QgsSettings().remove("proxy")
    for name, value in settings.items():
        core.QgsSettings().setValue(f"proxy/{name}", value)
    core.QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()


def save_login(username, password):
    manager = core.QgsApplication.authManager()
    assert manager.setMasterPassword("master", True)
    login = core.QgsAuthMethodConfig("Basic")
    login.setName("office")
    login.setConfigMap({"username": username, "password": password})
    assert manager.storeAuthenticationConfig(login)[0]
    return login.id()


def new_project():
    project().clear()


def reopen_project(path):
    assert project().write(path)
    project().clear()
    assert project().read(path)


def add_raster(source, name="ortho", provider="gdal", crs=None):
    layer = core.QgsRasterLayer(source, name, provider)
    assert layer.isValid(), layer.error().summary()
    if crs:
        layer.setCrs(core.QgsCoordinateReferenceSystem(crs))
    return project().addMapLayer(layer).id()


def add_vector(source, name, provider="memory", rows=()):
    layer = project().addMapLayer(core.QgsVectorLayer(source, name, provider))
    assert layer.isValid()
    if rows:
        edit(layer.id(), rows, save=True)
    return layer.id()


def edit(layer, rows, save):
    """Adds rows of WKT and fields. The layer stays in editing mode."""
    layer = project().mapLayer(layer)
    layer.startEditing()
    for wkt, fields in rows:
        feature = core.QgsFeature(layer.fields())
        feature.setGeometry(core.QgsGeometry.fromWkt(wkt))
        for name, value in fields.items():
            feature[name] = value
        assert layer.addFeature(feature)
    assert not save or layer.commitChanges(False), layer.commitErrors()


def follow_time(layer, active):
    """Layer Properties > Temporal > Dynamic Temporal Control."""
    project().mapLayer(layer).temporalProperties().setIsActive(active)


def set_filter(layer, where):
    assert project().mapLayer(layer).setSubsetString(where)


def select(layer, where):
    project().mapLayer(layer).selectByExpression(where)


def assign_crs(layer, crs):
    project().mapLayer(layer).setCrs(core.QgsCoordinateReferenceSystem(crs))


def paint(layer, color):
    layer = project().mapLayer(layer)
    symbol = core.QgsSymbol.defaultSymbol(layer.geometryType())
    symbol.setColor(QColor(color))
    layer.setRenderer(core.QgsSingleSymbolRenderer(symbol))


def _with_selections(parameters):
    return {
        name: core.QgsProcessingFeatureSourceDefinition(value["selected"], True)
        if isinstance(value, dict)
        else value
        for name, value in parameters.items()
    }


def _run_in_background(algorithm, parameters, cancel=False):
    from processing.tools.dataobjects import createContext

    log, loop, outcome = Log(), QEventLoop(), {}
    context = createContext(log)
    allowed, reason = algorithm.checkParameterValues(parameters, context)
    assert allowed, reason
    task = core.QgsProcessingAlgRunnerTask(algorithm, parameters, context, log)
    assert not task.isCanceled(), log.said
    task.executed.connect(lambda ok, results: (outcome.update(ok=ok, results=results), loop.quit()))
    if cancel:
        log.progressChanged.connect(lambda percent: percent > 0 and log.cancel())
    core.QgsApplication.taskManager().addTask(task)
    loop.exec()
    return {"ok": outcome["ok"], "output": outcome["results"].get("OUTPUT"), **log.said}


def run(verb, parameters, cancel=False):
    """As the Run button does. With `cancel`, Cancel is pressed once the progress bar moves."""
    algorithm = core.QgsApplication.processingRegistry().createAlgorithmById(f"aerialscan:{verb}")
    return _run_in_background(algorithm, _with_selections(parameters), cancel)


def run_model(verb, parameters):
    """As the one step of a graphical model."""
    step = core.QgsProcessingModelChildAlgorithm(f"aerialscan:{verb}")
    for name, value in parameters.items():
        step.addParameterSources(name, [core.QgsProcessingModelChildParameterSource.fromStaticValue(value)])
    model = core.QgsProcessingModelAlgorithm("model", "models")
    model.addChildAlgorithm(step)
    return _run_in_background(model, {})


def run_dialog(verb, parameters, png=None):
    """Fills in the algorithm's own dialog and presses Run. Gives the text of its log."""
    from processing.gui.AlgorithmDialog import AlgorithmDialog

    algorithm = core.QgsApplication.processingRegistry().createAlgorithmById(f"aerialscan:{verb}")
    dialog, loop = AlgorithmDialog(algorithm, parent=utils.iface.mainWindow()), QEventLoop()
    dialog.setParameters(_with_selections(parameters))
    if png:
        dialog.resize(900, 760)
        dialog.grab().save(png)
    dialog.algorithmFinished.connect(lambda *_: loop.quit())
    dialog.runAlgorithm()
    loop.exec()
    return dialog.findChild(QTextEdit, "txtLog").toPlainText()


def tree():
    """The layers of each group, from the top."""
    return {
        group.name(): {node.name().rpartition(" — ")[2]: _described(node) for node in group.findLayers()}
        for group in project().layerTreeRoot().findGroups()
    }


def _described(node):
    layer = node.layer()
    return {
        "id": layer.id(),
        "rows": sum(1 for _ in layer.getFeatures()),
        "fields": layer.fields().names(),
        "crs": layer.crs().authid(),
        "visible": node.isVisible(),
        "legend": [item.label() for item in layer.renderer().legendSymbolItems()],
        "colors": [item.symbol().color().name() for item in layer.renderer().legendSymbolItems()],
    }


def layer_count():
    return project().count()


def render(png, like):
    """The whole project, on the extent of the layer `like`."""
    settings, layer = core.QgsMapSettings(), project().mapLayer(like)
    settings.setLayers(project().layerTreeRoot().checkedLayers())
    settings.setDestinationCrs(layer.crs())
    settings.setOutputSize(QSize(layer.width(), layer.height()))
    settings.setExtent(layer.extent())
    context = core.QgsExpressionContext()
    context.appendScope(core.QgsExpressionContextUtils.mapSettingsScope(settings))
    settings.setExpressionContext(context)
    job = core.QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    assert not job.errors() and job.renderedImage().save(png)


def main():
    faulthandler.enable()
    application = core.QgsApplication([], True, os.path.expanduser("~/profile"))
    application.initQgis()
    utils.home_plugin_path = str(Path(application.qgisSettingsDirPath(), "python", "plugins"))
    utils.HOME_PLUGIN_PATH = utils.home_plugin_path  # its later name
    os.makedirs(utils.home_plugin_path)
    shipped = Path(application.pkgDataPath(), "python")
    utils.sys_plugin_path = str(shipped / "plugins")
    utils.plugin_paths = [utils.home_plugin_path, utils.sys_plugin_path]
    sys.path += [*utils.plugin_paths, str(shipped)]
    window = QMainWindow()
    utils.iface = MagicMock(spec=gui.QgisInterface)
    utils.iface.mainWindow.return_value = window
    utils.iface.mapCanvas.return_value = gui.QgsMapCanvas(window)
    utils.iface.browserModel.return_value = None
    panel, model = gui.QgsLayerTreeView(window), core.QgsLayerTreeModel(project().layerTreeRoot())
    panel.setModel(model)
    utils.iface.layerTreeView.return_value = panel
    utils.iface.activeLayer.return_value = None
    # QGIS shows these in a window, which would wait for a click.
    utils.showException = lambda kind, error, *_, **__: print(repr(error), file=sys.stderr)
    sys.excepthook = sys.__excepthook__
    from processing.core.Processing import Processing

    Processing.initialize()
    print(json.dumps({"value": application.qgisSettingsDirPath()}), flush=True)
    for name, arguments in map(json.loads, sys.stdin):
        try:
            print(json.dumps({"value": globals()[name](**arguments)}), flush=True)
        except Exception:
            print(json.dumps({"error": traceback.format_exc()}), flush=True)


if __name__ == "__main__":
    main()
