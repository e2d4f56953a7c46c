"""spark-submit jobs/walk.py, with the flags of `graphlab-spark walk`."""

import sys

from graphlab_spark.cli import main

if status := main(["walk", *sys.argv[1:]]):
    sys.exit(status)
