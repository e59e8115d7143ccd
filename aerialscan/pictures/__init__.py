"""A result as a PNG: its layers over the imagery, with legend, totals and scale bar."""
