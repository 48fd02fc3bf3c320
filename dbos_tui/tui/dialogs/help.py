"""The help dialog, which lists the keys of the current screen."""

from dbos_tui.text.columns import Tone
from dbos_tui.tui.kit.dialog import CLOSE, Dialog
from dbos_tui.tui.kit.keybar import Hint
from dbos_tui.tui.kit.keys import display_key, key
from dbos_tui.tui.kit.notes import Notes, Paragraph
from dbos_tui.tui.views import action_lookup
from dbos_tui.tui.views.screen import FullScreen


class HelpDialog(Dialog):
    BINDINGS = [key("question_mark,q", "close", "close", "Close the help")]

    def __init__(self, beneath: FullScreen) -> None:
        self._notes, self._lines = Notes(), _help_for(beneath)
        super().__init__("Keys", (Hint("pagedown", "more"), CLOSE), self._notes)

    def on_mount(self) -> None:
        self._notes.show_notes(self._lines)


def _help_for(screen: FullScreen) -> list[Paragraph]:
    """Return a note for each key that works on the screen, grouped under headings."""
    here: dict[str, list[str]] = {}
    everywhere: dict[str, list[str]] = {}
    moving: dict[str, list[str]] = {}
    for name, (_, binding, _, _) in screen.active_bindings.items():
        general = any(binding.tooltip == each.tooltip for each in FullScreen.KEYS)
        section = (
            moving if binding.action.startswith(("move", "page", "jump")) else everywhere if general else here
        )
        section.setdefault(binding.tooltip, []).append(display_key(name))
    actions = {
        f"{action.title}: {action.help}": [display_key(str(action.key))]
        for action in action_lookup.actions_with_keys(screen.selection())
    }
    closed = screen.session.why_closed
    sections = {
        f"Actions are off: {closed}" if closed else "Actions (each shows its plan first)": actions,
        "Here": here,
        "Everywhere": everywhere,
        "Moving": moving,
    }
    notes = []
    for title, keys in sections.items():
        if keys:
            notes += [Paragraph(), Paragraph("", title, Tone.STRONG, wide=True)]
            notes += [Paragraph(" ".join(names), explanation) for explanation, names in keys.items()]
    return notes[1:]
