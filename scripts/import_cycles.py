"""Fails if any modules import each other, counting TYPE_CHECKING and imports inside functions."""

import sys
from graphlib import CycleError, TopologicalSorter

import grimp


def cycle_in(package):
    """Return the modules of one import cycle in the package, or None if it has none."""
    graph = grimp.build_graph(package, exclude_type_checking_imports=False, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return None


if __name__ == "__main__" and (cycle := cycle_in("dbos_tui")):
    sys.exit(f"These modules import each other: {' -> '.join(cycle)}")
