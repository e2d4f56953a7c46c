"""spark-submit jobs/embed.py, with the flags of `graphlab-spark embed`."""

import sys

from graphlab_spark.cli import main

if status := main(["embed", *sys.argv[1:]]):
    sys.exit(status)
