"""The shipped models, with their float weights, recipes and cards."""
