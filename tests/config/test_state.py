import pytest

from dbos_tui import __version__
from dbos_tui.config.crash_report import write_crash_report
from dbos_tui.config.folders import state_folder
from dbos_tui.config.saved_state import MAX_FILTER_BYTES, MAX_FILTERS, SavedState


@pytest.mark.quick
def test_history_and_theme_survive_and_two_windows_keep_each_others():
    first, second = SavedState.load(), SavedState.load()
    first.add_filter("is:failed")
    first.set_theme("nord")
    for text in ("name:é", " ", "since:2h", "name:é "):
        second.add_filter(text)
    assert SavedState.load() == SavedState(["name:é", "since:2h", "is:failed"], "nord")
    (file,) = state_folder().iterdir()
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.quick
def test_the_fullest_history_still_loads():
    texts = [str(number).ljust(MAX_FILTER_BYTES - 2, "x") for number in range(MAX_FILTERS + 1)]
    remembered = SavedState(texts[1:])
    remembered.add_filter(texts[0])
    remembered.add_filter("x" * 1_000_000)
    assert SavedState.load().filter_history == texts[:MAX_FILTERS]


@pytest.mark.quick
@pytest.mark.parametrize(
    "content",
    [
        b"{",
        b"\xff",
        b"[]",
        b'{"version": 2, "theme": "a"}',
        b'{"version": 1, "filter_history": 1, "theme": 1}',
    ],
)
def test_a_damaged_state_file_loads_as_empty(content):
    state_folder().mkdir(parents=True)
    (state_folder() / "state.json").write_bytes(content)
    assert SavedState.load() == SavedState()


def test_an_unwritable_state_folder_causes_no_error():
    state_folder().parent.mkdir(parents=True)
    state_folder().touch()
    remembered = SavedState.load()
    remembered.add_filter("a")
    remembered.add_filter("b")
    assert remembered.filter_history == ["b", "a"]
    assert write_crash_report(ValueError()) is None


def test_a_crash_report_has_frames_and_types_but_no_values():
    def connect():
        try:
            int("hunter2")
        except ValueError as error:
            raise ExceptionGroup("hunter2", [KeyError("hunter2"), error]) from error

    with pytest.raises(ExceptionGroup) as caught:
        connect()
    path = write_crash_report(caught.value)
    report = path.read_text()
    for expected in (__version__, "textual", "ExceptionGroup", "KeyError", "ValueError", ".connect"):
        assert expected in report
    assert "hunter2" not in report
    assert (path.parent, path.stat().st_mode & 0o777) == (state_folder(), 0o600)
