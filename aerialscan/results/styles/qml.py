"""The parts of QGIS's style format, QML, as XML elements. Sizes are millimetres on the screen or page."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, tostring

from aerialscan.results.styles.palette import INK, PAPER

_OLDEST_QGIS = "3.22.0"
_EXPRESSION_PROPERTY = "3"
_ON_CENTRE, _ALONG_LINE, _ABOVE_LINE = 1, 2, 2
# QGIS reads a setting that is left out as zero: the thinnest letters, and labels that yield to any feature.
_REGULAR_WEIGHT, _USUAL_PRIORITY = 50, 5


@dataclass(frozen=True)
class Rule:
    """A legend entry, drawn for the features that pass `condition`."""

    label: str
    condition: str
    symbol: Element


def element(tag: str, *children: Element, **attributes: object) -> Element:
    made = Element(tag, {name: str(value) for name, value in attributes.items()})
    made.extend(children)
    return made


def rgba(color: str, opacity: float = 1) -> str:
    return ",".join(map(str, (*bytes.fromhex(color[1:]), round(255 * opacity))))


def _options(values: dict, **attributes: str) -> Element:
    children = (
        _options(value, name=name)
        if isinstance(value, dict)
        else element("Option", name=name, type="QString", value=value)
        for name, value in values.items()
    )
    return element("Option", *children, type="Map", **attributes)


def part(kind: str, **settings: object) -> Element:
    """A symbol layer."""
    return element("layer", _options(settings), **{"class": kind, "enabled": 1})


def driven(symbol_layer: Element, **expressions: str) -> Element:
    """Let expressions decide some of a symbol layer's settings, feature by feature."""
    properties = {
        name: {"active": "true", "expression": expression, "type": _EXPRESSION_PROPERTY}
        for name, expression in expressions.items()
    }
    collection = _options({"name": "", "properties": properties, "type": "collection"})
    symbol_layer.append(element("data_defined_properties", collection))
    return symbol_layer


def symbol(kind: str, *parts: Element) -> Element:
    """The first part is drawn lowest."""
    return element("symbol", *parts, type=kind, alpha=1, clip_to_extent=1)


def fill(color: str, outline: str, outline_mm: float) -> Element:
    return part("SimpleFill", color=color, outline_color=outline, outline_width=outline_mm, joinstyle="round")


def line(color: str, width_mm: float, style: str = "solid") -> Element:
    return part(
        "SimpleLine",
        line_color=color,
        line_width=width_mm,
        line_style=style,
        capstyle="round",
        joinstyle="round",
    )


def dot(color: str, size_mm: float) -> Element:
    return part(
        "SimpleMarker", name="circle", color=color, size=size_mm, outline_color=rgba(INK), outline_width=0.15
    )


def generated(polygon: str, *paints: Element) -> Element:
    """Paints the polygon that an expression makes in the layer's own coordinates."""
    generator = part("GeometryGenerator", SymbolType="Fill", geometryModifier=polygon, units="MapUnit")
    generator.append(symbol("fill", *paints))
    return generator


def single(only: Element) -> Element:
    return element("renderer-v2", _symbols([only]), type="singleSymbol")


def merged(renderer: Element) -> Element:
    """Dissolves the features before it draws them."""
    return element("renderer-v2", renderer, type="mergedFeatureRenderer")


def by_rules(rules: Sequence[Rule]) -> Element:
    """Every symbol's first part is drawn before any second part, so that lines merge at junctions."""
    entries = (
        element("rule", label=rule.label, filter=rule.condition, symbol=index, key=f"rule{index}")
        for index, rule in enumerate(rules)
    )
    for rule in rules:
        for level, symbol_layer in enumerate(rule.symbol):
            symbol_layer.set("pass", str(level))
    symbols = _symbols([rule.symbol for rule in rules])
    return element("renderer-v2", element("rules", *entries, key="rules"), symbols, type="RuleRenderer")


def _symbols(symbols: Sequence[Element]) -> Element:
    """QGIS finds a symbol by its name, and one within a symbol layer by `@symbol@layer`."""
    for index, outer in enumerate(symbols):
        outer.set("name", str(index))
        for position, symbol_layer in enumerate(outer):
            for inner in symbol_layer.findall("symbol"):
                inner.set("name", f"@{index}@{position}")
    return element("symbols", *symbols)


def labels(expression: str, color: str = INK, along_line: bool = False) -> Element:
    """Text with a halo. It is left out until the feature is large enough on the screen to carry it."""
    halo = element("text-buffer", bufferDraw=1, bufferSize=0.7, bufferSizeUnits="MM", bufferColor=rgba(PAPER))
    text = element(
        "text-style",
        halo,
        fieldName=expression,
        isExpression=1,
        fontSize=8.5,
        fontWeight=_REGULAR_WEIGHT,
        textColor=rgba(color),
    )
    placement = element(
        "placement",
        placement=_ALONG_LINE if along_line else _ON_CENTRE,
        placementFlags=_ABOVE_LINE,
        dist=1,
        centroidInside=1,
        quadOffset=4,
        priority=_USUAL_PRIORITY,
    )
    rendering = element("rendering", drawLabels=1, obstacle=0, minFeatureSize=20 if along_line else 10)
    settings = element("settings", text, element("text-format", multilineAlign=1), placement, rendering)
    return element("labeling", settings, type="simple")


def document(renderer: Element, labeling: Element | None = None) -> str:
    root = element(
        "qgis",
        renderer,
        *([] if labeling is None else [labeling]),
        version=_OLDEST_QGIS,
        styleCategories="Symbology|Labeling",
        labelsEnabled=int(labeling is not None),
    )
    return tostring(root, "unicode")
