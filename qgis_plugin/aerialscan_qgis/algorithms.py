"""Scan, Measure, Compare and Report: each turns its parameters into one call of the command.

A parameter's label names its option, since that is what the command's messages name.
"""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorLayer,
    QgsRasterLayer,
    QgsVectorLayer,
)

from . import command, project
from .features import Features, file_name
from .parameters import FeaturesParameter, RasterParameter
from .scenes import Scene, scene_of

_LINES, _POLYGONS = QgsProcessing.SourceType.TypeVectorLine, QgsProcessing.SourceType.TypeVectorPolygon
_ANY_SHAPES = QgsProcessing.SourceType.TypeVectorAnyGeometry
_GEOPACKAGES = "GeoPackage (*.gpkg)"


class Option(NamedTuple):
    """An option of the command, and the parameter that stands for it."""

    flag: str
    label: str
    kind: Any
    """`bool`, `float`, `str`, or the geometry type of the layer that it takes."""
    advanced: bool = False

    @property
    def name(self) -> str:
        return self.flag.lstrip("-").replace("-", "_").upper()

    def parameter(self) -> QgsProcessingParameterDefinition:
        label = f"{self.label} ({self.flag})"
        if self.kind is bool:
            parameter = QgsProcessingParameterBoolean(self.name, label, False)
        elif self.kind is float:
            double = QgsProcessingParameterNumber.Type.Double
            parameter = QgsProcessingParameterNumber(self.name, label, double, optional=True, minValue=0)
        elif self.kind is str:
            parameter = QgsProcessingParameterString(self.name, label, optional=True)
        else:
            parameter = FeaturesParameter(self.name, label, [self.kind], optional=True)
        if self.advanced:
            parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
        return parameter


_AOI = Option("--aoi", "Or only inside these polygons", _POLYGONS)
_LOTS = Option("--lots", "Your parking lots", _POLYGONS)
_MEASURING = (
    Option("--streets", "Your street lines", _LINES),
    _LOTS,
    Option("--no-parking", "Where parking is not allowed", _ANY_SHAPES),
    Option("--zones", "Zones to total by", _POLYGONS),
    Option("--grid", "Or a grid of this cell size, in metres", float),
    Option("--population", "People: a number, or a field of the zones", str, advanced=True),
    Option("--people-per-m2", "Or people per m² of building", float, advanced=True),
)


class _Verb(QgsProcessingAlgorithm):
    """Layers and the project are touched only before and after the run, on QGIS's main thread."""

    HELP = ""
    OPTIONS: tuple[Option, ...] = ()

    def name(self) -> str:
        return self.displayName().lower()

    def displayName(self) -> str:
        return type(self).__name__

    def shortHelpString(self) -> str:
        return self.HELP

    def createInstance(self) -> _Verb:
        return type(self)()

    def prepare_call(self, parameters: dict, context: QgsProcessingContext) -> Path:
        """Add what `OPTIONS` do not cover to the call, and give the file that it writes."""
        raise NotImplementedError

    def prepareAlgorithm(
        self, parameters: dict, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        self._refusal: QgsProcessingException | None = None
        self._call = command.Call([self.name()])
        self._features: dict[str, Features] = {}
        self._sources: list[object] = []
        try:
            self._program = command.find_program()
            for option in self.OPTIONS:
                self._take(option, parameters, context)
            self._output = self.prepare_call(parameters, context)
            project.refuse_unsaved_edits(context.project(), self._output)
        except QgsProcessingException as refusal:
            self._refusal = refusal  # raised from here, QGIS would show it with a traceback
        self._load = self.parameterAsBoolean(parameters, "LOAD", context)
        return True

    def processAlgorithm(
        self, parameters: dict, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict:
        if self._refusal:
            raise self._refusal
        with tempfile.TemporaryDirectory(prefix="aerialscan-") as scratch:
            for flag, features in self._features.items():
                self._call.add(flag, features.write(Path(scratch, flag.lstrip("-")), feedback))
            command.run(self._program, self._call, feedback)
        if feedback.isCanceled():
            raise QgsProcessingException("Cancelled")
        return {"OUTPUT": str(self._output)}

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> dict:
        if context.project() is not None and self._output.suffix.lower() == ".gpkg":
            project.show(context.project(), self._output, add=self._load)
        return {"OUTPUT": str(self._output)}

    def _add_options(self) -> None:
        for option in self.OPTIONS:
            self.addParameter(option.parameter())

    def _add_load(self) -> None:
        self.addParameter(QgsProcessingParameterBoolean("LOAD", "Load the result's layers", True))

    def _add_result(self) -> None:
        self.addParameter(QgsProcessingParameterVectorLayer("RESULT", "Result: any one of its layers"))

    def _take(self, option: Option, parameters: dict, context: QgsProcessingContext) -> None:
        if option.kind is bool:
            self._call.add(option.flag, self.parameterAsBoolean(parameters, option.name, context))
        elif option.kind in (float, str):
            self._call.add(option.flag, self.parameterAsString(parameters, option.name, context).strip())
        elif (source := self.parameterAsSource(parameters, option.name, context)) is not None:
            self._sources.append(source)  # its features are read through it
            self._features[option.flag] = Features.of_source(source)
        elif parameters.get(option.name):
            raise QgsProcessingException(f"The layer for {option.flag} cannot be opened: check its source")

    def _take_imagery(self, layer: QgsRasterLayer | None) -> Scene:
        """The call then names it as `-`."""
        if layer is None or not layer.isValid():
            raise QgsProcessingException("The imagery cannot be opened: check that QGIS draws it")
        scene = scene_of(layer)
        self._call.standard_input, self._call.environment = f"{scene.address}\n", scene.environment
        return scene

    def _take_result(self, layer: QgsVectorLayer | None, context: QgsProcessingContext) -> Path:
        path = project.file_of(layer)
        if path is None:
            what = (
                "The result cannot be opened" if layer is None else f"{layer.name()} is not in a GeoPackage"
            )
            raise QgsProcessingException(f"{what}: choose a layer that Scan made, or its file")
        project.refuse_unsaved_edits(context.project(), path)
        self._call.arguments.append(str(path))
        return path

    def _take_output(self, parameters: dict, context: QgsProcessingContext, usual_name: str) -> Path:
        """A temporary file gets `usual_name`, and not the same name as every other."""
        given = parameters.get("OUTPUT")
        if isinstance(given, QgsProcessingOutputLayerDefinition):
            given = given.sink.staticValue()
        path = Path(os.path.abspath(self.parameterAsFileOutput(parameters, "OUTPUT", context)))
        if given == QgsProcessing.TEMPORARY_OUTPUT:
            path = path.with_stem(file_name(usual_name))
        self._call.add("--output", path)
        return path


class Scan(_Verb):
    HELP = (
        "Finds cars, streets, sidewalks, parking and buildings in an orthophoto, and measures them.\n"
        "The imagery is a file or a WMS, WMTS or XYZ service. A service needs an extent or polygons."
    )
    OPTIONS = (
        _AOI,
        Option("--overwrite", "Replace an earlier result in the file", bool),
        Option("--update", "Or scan only what changed since that result", bool),
        Option("--flown", "When it was flown, such as 2024-04-12", str, advanced=True),
        Option("--model", "Models: fast or large", str, advanced=True),
        Option("--bands", "Bands as R,G,B, such as 3,2,1", str, advanced=True),
        Option("--gsd", "Metres a pixel, if not georeferenced", float, advanced=True),
        Option("--allow-coarse", "Accept coarse pixels", bool, advanced=True),
        Option("--layer", "Page of a file that has several", str, advanced=True),
        *(option._replace(advanced=True) for option in _MEASURING),
    )

    def initAlgorithm(self, configuration: dict | None = None) -> None:
        self.addParameter(RasterParameter("INPUT", "Imagery"))
        self.addParameter(QgsProcessingParameterExtent("EXTENT", "Only this extent (--aoi)", optional=True))
        self._add_options()
        self._add_load()
        self.addParameter(QgsProcessingParameterFileDestination("OUTPUT", "Result", _GEOPACKAGES))

    def prepare_call(self, parameters: dict, context: QgsProcessingContext) -> Path:
        layer = self.parameterAsRasterLayer(parameters, "INPUT", context)
        scene = self._take_imagery(layer)
        self._call.arguments += ["-", "--progress"]
        if not self.parameterAsDouble(parameters, "GSD", context):
            self._call.add("--crs", scene.crs)
        self._take_extent(parameters, context)
        return self._take_output(parameters, context, layer.name())

    def _take_extent(self, parameters: dict, context: QgsProcessingContext) -> None:
        if not parameters.get("EXTENT"):
            return
        if _AOI.flag in self._features:
            raise QgsProcessingException("Both an extent and polygons are given as the area: clear one")
        extent = self.parameterAsExtent(parameters, "EXTENT", context)
        if extent.isEmpty():
            raise QgsProcessingException("The extent holds no ground: choose it again, or clear it")
        crs = self.parameterAsExtentCrs(parameters, "EXTENT", context)
        self._features[_AOI.flag] = Features.of_extent(extent, crs)


class Measure(_Verb):
    HELP = (
        "Measures a result again, with your own streets, lots and zones, or after you corrected it.\n"
        "The measured layers are replaced in its file. One that you edited is kept under another name."
    )
    OPTIONS = _MEASURING

    def initAlgorithm(self, configuration: dict | None = None) -> None:
        self._add_result()
        self._add_options()
        self._add_load()
        self.addOutput(QgsProcessingOutputFile("OUTPUT", "Result"))

    def prepare_call(self, parameters: dict, context: QgsProcessingContext) -> Path:
        self._call.add("--overwrite", True)
        return self._take_result(self.parameterAsVectorLayer(parameters, "RESULT", context), context)


class Compare(_Verb):
    HELP = (
        "Compares results of one place on several dates: parking use, cars that stayed, and buildings.\n"
        "Tick one layer of each result, and drag them into the order of their dates."
    )
    OPTIONS = (
        Option("--dates", "Their dates, such as 2024-04-12,2024-10-03", str),
        _LOTS,
        Option("--allow-mixed", "Accept different models or releases", bool, advanced=True),
    )

    def initAlgorithm(self, configuration: dict | None = None) -> None:
        label = "Results: one layer of each, earliest first"
        self.addParameter(QgsProcessingParameterMultipleLayers("RESULTS", label, _ANY_SHAPES))
        self._add_options()
        self._add_load()
        self.addParameter(QgsProcessingParameterFileDestination("OUTPUT", "Comparison", _GEOPACKAGES))

    def prepare_call(self, parameters: dict, context: QgsProcessingContext) -> Path:
        layers = self.parameterAsLayerList(parameters, "RESULTS", context)
        for layer in {project.file_of(layer): layer for layer in layers}.values():
            self._take_result(layer, context)
        self._call.add("--overwrite", True)
        return self._take_output(parameters, context, "comparison")


class Report(_Verb):
    HELP = "Writes a result or a comparison as one web page. Open it from Processing → Results Viewer."
    OPTIONS = (
        Option("--title", "Title", str),
        Option("--credit", "Credit for the imagery", str),
        Option("--no-imagery", "Draw the maps without the imagery", bool),
        Option("--name-field", "Your field of names", str, advanced=True),
        Option("--min-sidewalk", "Least sidewalk width, in metres", float, advanced=True),
    )

    def initAlgorithm(self, configuration: dict | None = None) -> None:
        self._add_result()
        label = "Its imagery, if that has moved or needs a login (--image)"
        self.addParameter(RasterParameter("IMAGE", label, optional=True))
        self._add_options()
        self.addParameter(QgsProcessingParameterFileDestination("OUTPUT", "Report", "HTML files (*.html)"))

    def prepare_call(self, parameters: dict, context: QgsProcessingContext) -> Path:
        result = self._take_result(self.parameterAsVectorLayer(parameters, "RESULT", context), context)
        if parameters.get("IMAGE"):
            self._take_imagery(self.parameterAsRasterLayer(parameters, "IMAGE", context))
            self._call.add("--image", "-")
        self._call.add("--overwrite", True)
        return self._take_output(parameters, context, result.stem)
