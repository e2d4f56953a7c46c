"""spark-submit jobs/build.py, with the flags of `graphlab-spark build`."""

import sys

from graphlab_spark.cli import main

if status := main(["build", *sys.argv[1:]]):
    sys.exit(status)
