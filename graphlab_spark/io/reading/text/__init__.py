"""CSV, TSV and whitespace files: their dialect, their header and their rows."""
