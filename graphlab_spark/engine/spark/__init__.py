"""The part of the engine that knows Spark: where workers run, and how bytes reach the store."""
