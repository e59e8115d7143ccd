"""Labelled data, and scoring the scanning path against it."""
