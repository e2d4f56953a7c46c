"""Reading what users have, and publishing results."""
