"""The sidewalk audit: what lies beside each kerb, and the network that one can walk."""
