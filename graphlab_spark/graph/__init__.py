"""The graph: ids, cleaning, blocks and the store. Only `graph` and `store` touch Spark."""
