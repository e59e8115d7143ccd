"""Writing GeoPackages through SQLite."""
