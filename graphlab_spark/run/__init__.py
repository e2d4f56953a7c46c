"""The course of a run: read, plan, build, compute, check, publish."""
