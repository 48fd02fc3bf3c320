"""What the front ends take for granted of every read."""

import inspect
import pkgutil
from importlib import import_module

import pytest

from dbos_tui import reads
from dbos_tui.reads.catalog import MODULES, read_named
from dbos_tui.reads.declaration import Read

pytestmark = pytest.mark.quick


def test_every_declared_read_is_in_the_catalog():
    modules = (import_module(each.name) for each in pkgutil.walk_packages(reads.__path__, "dbos_tui.reads."))
    declared = {each.name for module in modules for each in vars(module).values() if isinstance(each, Read)}
    assert declared == set(MODULES)


@pytest.mark.parametrize("name", MODULES)
def test_its_function_takes_all_of_its_parameters_and_needs_only_the_required(name, cli):
    read = read_named(name)
    for params in (read.params, [param for param in read.params if param.required]):
        keywords = dict.fromkeys(param.keyword or param.name.replace("-", "_") for param in params)
        inspect.signature(read.function).bind("the inspector", **keywords)
    assert read.help in " ".join(cli(*read.words, "--help").out.split())
