import importlib
import pkgutil

import pytest

import dbos_tui.tui
from scripts.key_reference import PAGE, SECTIONS, key_reference

pytestmark = pytest.mark.quick


def test_the_key_reference_matches_the_bindings():
    assert PAGE.read_text(encoding="utf-8") == key_reference(), "run `make screenshots`"


def test_every_class_with_bindings_is_in_the_key_reference():
    names = (module.name for module in pkgutil.walk_packages(dbos_tui.tui.__path__, "dbos_tui.tui."))
    binders = {
        each
        for name in names
        for each in vars(importlib.import_module(name)).values()
        if isinstance(each, type) and each.__module__ == name and "BINDINGS" in vars(each)
    }
    assert binders == {owner for owners in SECTIONS.values() for owner in owners}
