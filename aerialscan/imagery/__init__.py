"""Opening scenes, and reading them as one RGB grid at a model's ground pixel size."""
