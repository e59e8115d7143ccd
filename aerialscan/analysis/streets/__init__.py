"""Centrelines and widths, from the street polygons."""
