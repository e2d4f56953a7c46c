"""Moves a run's finished files into the place of the last result. Every step may be repeated.

A run's hidden directory holds `new-RUN`, its files, and `ready-RUN` once they are complete. The
swap sets the last result aside as `old-RUN`, or deletes it, and then writes `cleared-RUN`. From
then on, whatever is in the output directory is new, however far a rename got before a crash.
"""

from graphlab_spark.files import Files, renames_atomically
from graphlab_spark.io import manifests
from graphlab_spark.io.manifests import MANIFEST
from graphlab_spark.io.publishing import contents

# Where renames are copies, this file makes readers fail while the directory is half changed.
GUARD = "0-being-replaced.parquet"
_GUARD_TEXT = b"graphlab-spark is replacing this result.\n"


def private_directory(path: str) -> str:
    parent, _, name = path.rpartition("/")
    return f"{parent}/.{name}.graphlab"


def swap(files: Files, path: str, run: str) -> str | None:
    """Publish the files of a run. If they turn out to be damaged, say how."""
    new, old, cleared, ready = (
        f"{private_directory(path)}/{kind}-{run}" for kind in ("new", "old", "cleared", "ready")
    )
    damage = None
    if not files.exists(cleared) and not (damage := _damage(files, new)):
        _clear(files, path, old)
        files.write(cleared, b"")
    if not damage:
        _move_in(files, new, path)
        if damage := _damage(files, path):
            _put_back(files, old, path)
    for leftover in (ready, old, new, cleared):
        files.delete(leftover)
    return damage


def _damage(files: Files, directory: str) -> str | None:
    manifest = manifests.in_directory(files, directory)
    return contents.damaged_files(files, directory, manifest) if manifest else "it has no manifest"


def _clear(files: Files, path: str, old: str) -> None:
    if not renames_atomically(path):
        files.write(f"{path}/{GUARD}", _GUARD_TEXT)
        for name in sorted(files.names(path), key=lambda name: name != MANIFEST):
            if name != GUARD:
                files.delete(f"{path}/{name}")
    elif files.exists(path):
        files.delete(old)  # It is there if a mount was moving it file by file.
        files.rename(path, old)


def _move_in(files: Files, source: str, target: str) -> None:
    if files.exists(source) and renames_atomically(target) and not files.exists(target):
        files.rename(source, target)
        return
    if names := files.names(source):
        files.write(f"{target}/{GUARD}", _GUARD_TEXT)
    for name in sorted(names, key=lambda name: name in (MANIFEST, "_SUCCESS")):
        if files.is_file(f"{source}/{name}"):
            files.delete(f"{target}/{name}")
            files.rename(f"{source}/{name}", f"{target}/{name}")
        else:
            _move_in(files, f"{source}/{name}", f"{target}/{name}")
    files.delete(f"{target}/{GUARD}")


def _put_back(files: Files, old: str, path: str) -> None:
    """Readers get the last result again or, if that is gone, an error."""
    if _damage(files, old):
        files.write(f"{path}/{GUARD}", _GUARD_TEXT)
    else:
        files.delete(path)
        files.rename(old, path)
