"""Results and the user's own layers, on one flat map in true metres."""
