"""Where a node's label came from."""

STATUSES = ["given", "inferred", "unreached"]
GIVEN, INFERRED, UNREACHED = range(len(STATUSES))
