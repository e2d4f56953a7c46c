"""spark-submit jobs/classify.py, with the flags of `graphlab-spark classify`."""

import sys

from graphlab_spark.cli import main

if status := main(["classify", *sys.argv[1:]]):
    sys.exit(status)
