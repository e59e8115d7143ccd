"""Lots and their capacity."""
