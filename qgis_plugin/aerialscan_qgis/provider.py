"""What QGIS loads: the plugin, and its group in the Processing Toolbox."""

from __future__ import annotations

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsApplication, QgsProcessingProvider

from .algorithms import Compare, Measure, Report, Scan
from .command import PATH_SETTING


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "aerialscan"

    def name(self) -> str:
        return "aerialscan"

    def load(self) -> bool:
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        ProcessingConfig.addSetting(
            Setting(self.name(), PATH_SETTING, "Path of the command", "", valuetype=Setting.FILE)
        )
        ProcessingConfig.readSettings()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(PATH_SETTING)

    def loadAlgorithms(self) -> None:
        for algorithm in (Scan, Measure, Compare, Report):
            self.addAlgorithm(algorithm())


class Plugin:
    def __init__(self) -> None:
        self._provider: Provider | None = None

    def initProcessing(self) -> None:
        """`qgis_process` calls only this."""
        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
