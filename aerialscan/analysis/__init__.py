"""From layers to answers: parking use, street widths, zone totals and change between dates."""
