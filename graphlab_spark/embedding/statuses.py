"""Where a node's vector came from."""

STATUSES = ["trained", "isolated", "placed", "carried"]
TRAINED, ISOLATED, PLACED, CARRIED = range(len(STATUSES))
