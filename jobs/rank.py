"""spark-submit jobs/rank.py, with the flags of `graphlab-spark rank`."""

import sys

from graphlab_spark.cli import main

if status := main(["rank", *sys.argv[1:]]):
    sys.exit(status)
