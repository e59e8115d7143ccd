"""Writing results. Takes GeoDataFrames and knows no network."""
