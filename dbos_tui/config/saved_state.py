"""The filter history and theme, saved between runs. Failing to load or save them is never an error."""

import json
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dbos_tui.config.files import read_settings_file
from dbos_tui.config.folders import state_folder
from dbos_tui.model.errors import UsageError

VERSION = 1
MAX_FILTERS = 100
MAX_FILTER_BYTES = 2000  # so that a full history stays under the size limit of a settings file


def _path() -> Path:
    return state_folder() / "state.json"


@dataclass
class SavedState:
    """The filter history and theme. Each change is saved at once, merged with what other windows saved."""

    filter_history: list[str] = field(default_factory=list)  # newest first
    theme: str | None = None

    @classmethod
    def load(cls) -> Self:
        try:
            saved = json.loads(read_settings_file(_path()) or "{}")
        except (UsageError, ValueError, RecursionError):
            return cls()
        if not isinstance(saved, dict) or saved.get("version") != VERSION:
            return cls()
        history, theme = saved.get("filter_history"), saved.get("theme")
        return cls(
            [text for text in history if isinstance(text, str)] if isinstance(history, list) else [],
            theme if isinstance(theme, str) else None,
        )

    def add_filter(self, text: str) -> None:
        text = text.strip()
        if not text or len(json.dumps(text)) > MAX_FILTER_BYTES:
            return
        self._merge_saved()
        self.filter_history[:] = list(dict.fromkeys([text, *self.filter_history]))[:MAX_FILTERS]
        self.save()

    def set_theme(self, name: str) -> None:
        self._merge_saved()
        self.theme = name
        self.save()

    def save(self) -> None:
        path = _path()
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".state-")
            try:
                with open(descriptor, "w", encoding="utf-8") as file:
                    saved = {"version": VERSION, "filter_history": self.filter_history, "theme": self.theme}
                    json.dump(saved, file)
                os.replace(draft, path)
            finally:
                Path(draft).unlink(missing_ok=True)

    def _merge_saved(self) -> None:
        saved = self.load()
        elsewhere = [text for text in saved.filter_history if text not in self.filter_history]
        self.filter_history[:] = (elsewhere + self.filter_history)[:MAX_FILTERS]
        self.theme = saved.theme or self.theme
