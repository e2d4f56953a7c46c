"""spark-submit jobs/run.py, with the flags of `graphlab-spark run`."""

import sys

from graphlab_spark.cli import main

if status := main(["run", *sys.argv[1:]]):
    sys.exit(status)
