"""Which shipped model each verb uses unless it is told otherwise."""

DEFAULT_TIERS = {"cars": "large", "segment": "large"}
