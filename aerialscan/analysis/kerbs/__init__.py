"""Where each car stands, and the spaces along the kerbs."""
