"""Deletes what killed runs left beside other outputs, as happens when each night has its own."""

import random
import re
from collections.abc import Iterator
from contextlib import suppress

from graphlab_spark.engine.spark import owner
from graphlab_spark.files import Files
from graphlab_spark.io.publishing.swap import private_directory

# Of directories for other dates, a run looks in the latest few and in a few more at random.
_LATEST, _AT_RANDOM = 3, 7


def remove_near(files: Files, path: str) -> None:
    with suppress(Exception):  # Tidying never fails a job.
        for private in set(_neighbours(files, path)) - {private_directory(path)}:
            with suppress(Exception):
                _tidy(files, private)


def _neighbours(files: Files, path: str) -> Iterator[str]:
    """For labels/DATE or DATE/labels, the hidden directories of other dates."""
    parent = path.rpartition("/")[0]
    yield from (f"{parent}/{n}" for n in files.names(parent) if re.fullmatch(r"\..+\.graphlab", n))
    above, _, dated = parent.rpartition("/")
    if re.search(r"\d{4}", dated) and not above.endswith(":/"):
        pattern = re.sub(r"\d+", r"\\d+", re.escape(dated))
        dates = [name for name in files.names(above) if re.fullmatch(pattern, name)]
        dates = [name for name in dates if name != dated]
        earlier = dates[:-_LATEST]
        for date in dates[-_LATEST:] + random.sample(earlier, min(len(earlier), _AT_RANDOM)):
            yield private_directory(f"{above}/{date}{path.removeprefix(parent)}")


def _tidy(files: Files, private: str) -> None:
    names = files.names(private)
    leases = [f"{private}/{name}" for name in names if name.startswith("lease-")]
    # A result that is ready is published by the next run that writes or reads that output.
    if any(name.startswith("ready-") for name in names) or not all(
        owner.is_abandoned(files, lease) for lease in leases
    ):
        return
    for name in names:
        path = f"{private}/{name}"
        is_expired = name == "resume" and not owner.changed_within(
            files, path, owner.RESUME_SECONDS
        )
        if is_expired or name.startswith(
            ("new-", "old-", "cleared-", "scratch", "held-", "lease-")
        ):
            files.delete(path)
    if names:
        files.delete(private, only_if_empty=True)
