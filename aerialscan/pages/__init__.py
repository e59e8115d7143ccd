"""HTML pages that hold all they need, so that they can be mailed, and opened without a network."""
