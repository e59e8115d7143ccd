"""Result files: the contract of their layers, the one reader, and the writers."""
