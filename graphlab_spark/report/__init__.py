"""The HTML report, and the tables that are printed."""
