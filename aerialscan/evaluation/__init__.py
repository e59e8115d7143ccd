"""Scoring the scanning path against labels."""
