"""Networks, crops and losses for `cars`."""
