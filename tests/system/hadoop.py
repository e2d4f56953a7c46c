"""Hadoop's minicluster: real HDFS and YARN on loopback, in one JVM."""

from contextlib import contextmanager

import psutil
from py4j.java_gateway import GatewayParameters, JavaGateway, launch_gateway
from py4j.protocol import Py4JJavaError
from services import QUICK_JVM, SPARK_BIN, free_port, jars, kill_tree

SPARK_JARS = SPARK_BIN.parent / "jars"
LARGEST_CONTAINER_MB = 4096
_JARS = (
    "org.apache.hadoop:hadoop-client-minicluster:3.4.2",
    *(f"org.bouncycastle:{name}-jdk18on:1.78.1" for name in ("bcprov", "bcpkix", "bcutil")),
    "junit:junit:4.13.2",
    "javax.xml.bind:jaxb-api:2.3.1",
)
_ADDRESSES = ("", "scheduler.", "resource-tracker.", "admin.", "webapp.")


def _settings(home):
    manager = "yarn.resourcemanager"
    return {f"{manager}.{name}address": f"127.0.0.1:{free_port()}" for name in _ADDRESSES} | {
        "hadoop.tmp.dir": home / "tmp",
        "hdfs.minidfs.basedir": home / "dfs",
        "dfs.replication": 1,
        "yarn.minicluster.fixed.ports": "true",
        "yarn.minicluster.use-rpc": "true",
        "yarn.minicluster.control-resource-monitoring": "true",
        "yarn.minicluster.yarn.nodemanager.resource.memory-mb": 12288,
        "yarn.nodemanager.pmem-check-enabled": "true",
        "yarn.nodemanager.vmem-check-enabled": "true",
        "yarn.nodemanager.vmem-pmem-ratio": 5,
        "yarn.nodemanager.disk-health-checker.enable": "false",
        "yarn.scheduler.minimum-allocation-mb": 128,
        "yarn.scheduler.maximum-allocation-mb": LARGEST_CONTAINER_MB,
        "yarn.scheduler.capacity.root.queues": "default",
        "yarn.scheduler.capacity.root.default.capacity": 100,
        "yarn.scheduler.capacity.maximum-am-resource-percent": 1,
    }


@contextmanager
def minicluster(home):
    """Writes a site's configuration to home/conf. Yields a function that copies to or from HDFS."""
    classpath = f"{jars(*_JARS).replace(',', ':')}:{SPARK_JARS}/*"
    options = [*QUICK_JVM.split(), "-Xmx1g", "--add-opens=java.base/java.lang=ALL-UNNAMED"]
    options += [f"-Djava.io.tmpdir={home}", "-Dlog4j2.level=INFO"]
    with (home / "hadoop.log").open("w") as log:
        port, process = launch_gateway(
            classpath=classpath,
            javaopts=options,
            die_on_exit=True,
            redirect_stdout=log,
            redirect_stderr=log,
            cwd=home,
            return_proc=True,
        )
        try:
            jvm = JavaGateway(gateway_parameters=GatewayParameters(port=port)).jvm
            yield _start(jvm.org.apache.hadoop, home)
        except Py4JJavaError as error:  # Its text can be read only while the JVM lives.
            raise RuntimeError(str(error)) from None
        finally:
            kill_tree(psutil.Process(process.pid))


def _start(hadoop, home):
    conf, settings = hadoop.yarn.conf.YarnConfiguration(), _settings(home)
    for key, value in settings.items():
        conf.set(key, str(value))
    hdfs = hadoop.hdfs.MiniDFSCluster.Builder(conf).build().getFileSystem()
    yarn = hadoop.yarn.server.MiniYARNCluster("yarn", 1, 1, 1)
    yarn.init(conf)
    yarn.start()
    settings["fs.defaultFS"] = hdfs.getUri().toString()
    lines = (
        f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items()
    )
    text = "\n".join(["<configuration>", *lines, "</configuration>"])
    (home / "conf").mkdir()
    for name in ("core-site.xml", "yarn-site.xml"):
        (home / "conf" / name).write_text(text)

    def copy(source, target):
        paths = [hadoop.fs.Path(str(path)) for path in (source, target)]
        (hdfs.copyToLocalFile if str(source).startswith("hdfs:") else hdfs.copyFromLocalFile)(
            *paths
        )

    return copy
