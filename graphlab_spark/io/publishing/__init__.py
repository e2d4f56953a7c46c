"""Puts a finished result in a directory or a table, whole or not at all."""
