"""scripts/bench SUITE [CASE...]"""

import pkgutil
import sys
from importlib import import_module

from threadpoolctl import threadpool_limits

from benchmarks import suites

modules = {
    found.name: import_module(f"benchmarks.suites.{found.name}")
    for found in pkgutil.iter_modules(suites.__path__)
}
if len(sys.argv) < 2 or sys.argv[1] not in modules:
    print(__doc__)
    for name, module in modules.items():
        print(f"\n{name}: {module.__doc__}\n  cases: {', '.join(c.__name__ for c in module.CASES)}")
    sys.exit(2)
threadpool_limits(1)  # As in a task: our own threads use the cores.
for case in modules[sys.argv[1]].CASES:
    if case.__name__ in sys.argv[2:] or not sys.argv[2:]:
        print(f"\n## {case.__name__}: {case.__doc__}", flush=True)
        case()
