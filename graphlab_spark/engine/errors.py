"""The ways in which a run can fail through no fault of its input."""

from graphlab_spark.errors import GraphLabError


class LostState(GraphLabError):
    """A value that was saved cannot be read back whole."""

    @staticmethod
    def at(place: object) -> "LostState":
        return LostState(
            f"Saved state is missing or damaged ({place}). Something changed the work directory "
            "during the run, or the executors do not share it. Run the job again."
        )


class PortsClosed(GraphLabError):
    """The workers cannot connect to each other."""


class PeerLost(Exception):
    """Another worker died. The driver starts the workers again."""
