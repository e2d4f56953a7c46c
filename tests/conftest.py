import os
import sys
import uuid

import pytest
from pyspark.sql import SparkSession


@pytest.fixture(scope="session")
def spark_settings():
    return {}


@pytest.fixture(scope="session")
def spark(tmp_path_factory, spark_settings):
    os.environ["PYSPARK_PYTHON"] = sys.executable
    base = tmp_path_factory.getbasetemp()
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.sql.warehouse.dir": str(base / "warehouse"),
        # A real Hadoop file system that tasks cannot open themselves, as HDFS or S3 would be.
        "spark.hadoop.fs.viewfs.mounttable.lake.link./data": base.as_uri(),
    }
    session = (
        SparkSession.builder.master("local[2]").config(map=settings | spark_settings).getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture
def remote():
    """A fresh directory that only Spark reaches."""
    return f"viewfs://lake/data/{uuid.uuid4().hex}"
