"""WMS, WMTS and XYZ services as scenes. GDAL's drivers fetch the tiles, and we choose and judge them."""
