"""Linear algebra on matrices with a row for each node. Only small ones reach the driver."""
