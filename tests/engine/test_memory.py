"""The memory that Python has on a cluster, against sums worked out from Spark's manual."""

import pytest

from graphlab_spark.engine.spark import overhead
from graphlab_spark.engine.spark.machine import Machine

MIB = 1 << 20
K8S = "k8s://https://api"


def settings(master, **named):
    """`memory` is spark.executor.memory, and `kubernetes_x` is spark.kubernetes.x."""
    full = {
        "spark." + "executor." * ("_" not in key) + key.replace("_", "."): value
        for key, value in named.items()
    }
    return (full | {"spark.master": master}).get


@pytest.mark.parametrize(
    ("given", "mib"),
    [
        (settings("yarn"), 384),
        (settings("yarn", memory="10g"), 1024),
        (settings("yarn", memory="8g", memoryOverheadFactor="0.25"), 2048),
        (settings("yarn", memory="10g", kubernetes_memoryOverheadFactor="0.4"), 1024),
        (settings(K8S, memory="10g", kubernetes_memoryOverheadFactor="0.4"), 4096),
        (settings(K8S, minMemoryOverhead="1g"), 1024),
        (settings("yarn", yarn_executor_memoryOverhead="700"), 700),
        (settings("spark://host", memoryOverhead=f"{512 * MIB}b", memoryOverheadFactor="9"), 512),
    ],
)
def test_the_overhead_that_spark_grants(given, mib):
    assert overhead.granted(given) == mib * MIB


@pytest.mark.parametrize(
    ("given", "mib"),
    [
        (settings("yarn"), 2048),
        (settings("yarn", cores="4", memory="2g"), 6144),
        (
            settings("yarn", cores="4", memory_offHeap_enabled="true", memory_offHeap_size="2g"),
            5120,
        ),
        (settings(K8S, cores="8", kubernetes_memoryOverheadFactor="0.4"), 16384),
        (settings("yarn", memory="7500m"), None),
        (settings(K8S, memory="40g"), None),
        (settings("spark://host"), None),
        (settings("yarn", memoryOverhead="400m"), None),
        (settings("yarn", memoryOverheadFactor="0.1875"), None),
        (settings("yarn", executor_pyspark_memory="4g"), None),
        (settings(K8S, kubernetes_memoryOverheadFactor="0.2"), None),
    ],
)
def test_our_jobs_ask_for_memory_only_where_the_site_has_not_chosen(given, mib):
    assert overhead.to_ask_for(given, lambda: 8192 * MIB) == (mib and mib * MIB)


@pytest.mark.parametrize(
    ("group", "limited"),
    [
        ("0::/", "memory.max"),
        ("0::/slice/job", "slice/memory.max"),
        ("4:memory:/docker/abc", "memory/memory.limit_in_bytes"),
        ("4:memory:/yarn/container", "memory/yarn/container/memory.limit_in_bytes"),
    ],
)
def test_a_limit_on_any_enclosing_cgroup_counts(tmp_path, group, limited):
    files = {"sys/fs/cgroup/memory.max": "max", f"sys/fs/cgroup/{limited}": 900 * MIB}
    for name, text in (files | {"proc/self/cgroup": f"9:name=systemd:/\n{group}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    machine = Machine.this(tmp_path)
    assert (machine.memory, machine.is_container) == (900 * MIB, True)
