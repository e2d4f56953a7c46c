"""The trainers that turn walks into vectors."""
