"""The study that `report` writes. `page.py` puts it together, from a chapter for each subject."""
