"""The script that starts the runner. It loads this package by path, and adds nothing to `sys.path`."""

import sys

if __name__ == "__main__":
    import importlib.util
    import os

    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]
    spec = importlib.util.spec_from_file_location("_dbos_tui_runner", os.path.join(folder, "__init__.py"))
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module(spec.name + ".loading").main(sys.argv[1])
