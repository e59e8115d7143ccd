"""The QGIS style that each layer carries inside its GeoPackage.

We write the QML ourselves, because only QGIS's own Python could do it for us, and that cannot be installed
beside aerialscan. Files saved from QGIS would not do either: the style of `cars` depends on the layer's CRS
and place, and that of `surfaces` on the model's classes.
"""
