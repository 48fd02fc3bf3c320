"""Textual's classes have hundreds of private names, and reusing one breaks a widget in odd ways."""

import importlib
import inspect
import pkgutil
import re
from functools import cache

import pytest
from textual.message_pump import MessagePump

import dbos_tui.tui

pytestmark = pytest.mark.quick

MEANT = {"_handle_exception"}


@cache
def assigned_in(cls):
    return set(
        re.findall(r"self\.(\w+)(?::[^=\n]+)?(?:, self\.\w+)* = ", source := inspect.getsource(cls))
    ) | set(re.findall(r", self\.(\w+)(?=(?:, self\.\w+)* = )", source))


def our_widgets():
    for found in pkgutil.walk_packages(dbos_tui.tui.__path__, "dbos_tui.tui."):
        module = importlib.import_module(found.name)
        for cls in vars(module).values():
            if inspect.isclass(cls) and issubclass(cls, MessagePump) and cls.__module__ == found.name:
                yield cls


def test_no_widget_reuses_a_private_name_of_textual():
    clashes = {}
    for cls in our_widgets():
        bases = [base for base in cls.__mro__ if base.__module__.startswith("textual.")]
        theirs = {name for base in bases for name in (*vars(base), *assigned_in(base))}
        written = set(re.findall(r"(?:def |self\.)(\w+)", inspect.getsource(cls)))
        ours = {*vars(cls), *assigned_in(cls)} & written
        if clash := {name for name in ours & theirs if re.match("_[a-z]", name)} - MEANT:
            clashes[cls.__name__] = clash
    assert clashes == {}
