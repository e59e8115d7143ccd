"""Pictures of results.

We draw with Pillow ourselves. A preview is made inside a scan, on machines without QGIS, and matplotlib would
be a large dependency that holds every shape in memory. Here features are drawn a batch at a time.
"""
