"""Opens a user's table as a DataFrame, and finds which column means what."""
