"""From class scores to surface polygons."""
