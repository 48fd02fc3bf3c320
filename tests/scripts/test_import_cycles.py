import pytest

from scripts.import_cycles import cycle_in

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    "way_back",
    [
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from circle import a",
        "def later():\n    from circle.a import b",
    ],
)
def test_a_hidden_cycle_is_found(tmp_path, monkeypatch, way_back):
    (package := tmp_path / "circle").mkdir()
    for name, text in {
        "__init__": "",
        "a": "from circle import b",
        "b": "import circle.c",
        "c": way_back,
    }.items():
        (package / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert set(cycle_in("circle")) == {"circle.a", "circle.b", "circle.c"}
