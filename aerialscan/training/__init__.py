"""Networks, losses, sampling and export. The only package that imports torch."""
