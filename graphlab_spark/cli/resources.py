"""Spark settings that the command line asks of a cluster, where the site has made none."""

import logging
from functools import partial
from typing import Any

from pyspark import SparkConf, SparkContext

from graphlab_spark.engine.spark import overhead

log = logging.getLogger("graphlab_spark")

# Messages are floats and hashes, which do not compress.
SHUFFLE_SETTINGS = {"spark.shuffle.compress": "false", "spark.shuffle.file.buffer": "1m"}
_APPLICATION_MASTER_MB = 2048  # It may have to share a node with an executor.


def ask_for_what_we_need(conf: SparkConf) -> None:
    for key, value in SHUFFLE_SETTINGS.items():
        conf.setIfMissing(key, value)
    if wanted := overhead.to_ask_for(conf.get, partial(_largest_yarn_container, conf)):
        conf.set(overhead.OVERHEAD, value := f"{wanted >> 20}m")
        log.info(
            "No memory overhead is set, so the job asks for %s=%s, for Python.",
            overhead.OVERHEAD,
            value,
        )


def _largest_yarn_container(conf: Any) -> int:
    """By the site's yarn-site.xml. In cluster mode, the driver may have no right to ask YARN."""
    jvm: Any = SparkContext._jvm
    hadoop = jvm.org.apache.spark.deploy.SparkHadoopUtil.get().newConfiguration(conf._jconf)
    yarn = jvm.org.apache.hadoop.yarn.conf.YarnConfiguration(hadoop)
    largest = yarn.getInt("yarn.scheduler.maximum-allocation-mb", 8192)
    if (node := yarn.getInt("yarn.nodemanager.resource.memory-mb", -1)) > 0:
        largest = min(largest, node - _APPLICATION_MASTER_MB)
    return int(largest) << 20
