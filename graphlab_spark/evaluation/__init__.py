"""Comparing methods on labels or edges that they did not see."""
