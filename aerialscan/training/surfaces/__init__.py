"""Networks, crops and losses for `segment`."""
