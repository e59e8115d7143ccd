"""GeoPackages, written through SQLite.

We do not write them through GDAL, because pyogrio cannot replace a layer within a transaction. In trials
with pyogrio 0.13, a replacement that failed lost the old layer, and a file that was locked was replaced
whole. GDAL also stores the code of a CRS that is merely similar, such as UTM in metres for UTM in feet.
"""
