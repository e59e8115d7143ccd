"""A sample of a result for a person to check, and the corrected count that follows from the answers."""
