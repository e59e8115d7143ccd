"""Totals by zone or grid cell."""
