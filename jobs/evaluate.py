"""spark-submit jobs/evaluate.py, with the flags of `graphlab-spark evaluate`."""

import sys

from graphlab_spark.cli import main

if status := main(["evaluate", *sys.argv[1:]]):
    sys.exit(status)
