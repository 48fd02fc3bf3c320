"""The themes, and the style that each tone has in the current one."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.theme import BUILTIN_THEMES, Theme

from dbos_tui.text.columns import Tone

DARK = Theme(
    "dark",
    primary="#6cb0f5",
    accent="#6cb0f5",
    success="#6cc58a",
    warning="#e3b55f",
    error="#f07178",
    foreground="#d8dee9",
    background="#14171c",
    surface="#1c2027",
    panel="#262b34",
)
LIGHT = Theme(
    "light",
    primary="#0b62c4",
    accent="#0b62c4",
    success="#177a38",
    warning="#946200",
    error="#c4202c",
    foreground="#20252c",
    background="#ffffff",
    surface="#f3f5f7",
    panel="#e2e6eb",
    dark=False,
)
# The terminal's own 16 colours, which is also what NO_COLOR starts from.
TERMINAL = replace(BUILTIN_THEMES["ansi-dark"], name="terminal", primary="ansi_cyan", accent="ansi_cyan")
THEMES = {theme.name: theme for theme in (DARK, LIGHT, TERMINAL, *BUILTIN_THEMES.values())}

_COLOURED = {Tone.GOOD: "success", Tone.BAD: "error", Tone.WARN: "warning", Tone.BUSY: "primary"}


@dataclass(frozen=True)
class ThemeStyles:
    """The Rich styles of one theme: one for each tone, and those of the cursor and the current tab."""

    tones: dict[Tone, Style]
    cursor: Style
    resting_cursor: Style  # in a table that does not have the focus
    chosen: Style  # the current tab


def theme_styles(app: App[Any]) -> ThemeStyles:
    """Return the styles of the application's current theme."""
    return _styles_for(app.theme, app.no_color)


@cache
def _styles_for(theme_name: str, no_color: bool) -> ThemeStyles:
    theme = THEMES[theme_name]
    variables = theme.to_color_system().generate()
    colours = {
        name: Color.parse(variables[name]) for name in (*_COLOURED.values(), "foreground", "background")
    }
    tones = {tone: Style(color=colours[name].rich_color) for tone, name in _COLOURED.items()}
    tones |= {Tone.PLAIN: Style(), Tone.STRONG: Style(bold=True)}
    if theme.ansi or no_color:
        reverse = Style(color="default", reverse=True, dim=False)
        return ThemeStyles(tones | {Tone.MUTED: Style(dim=True)}, reverse, Style(bold=True), reverse)
    background, primary = colours["background"], colours["primary"]
    return ThemeStyles(
        tones | {Tone.MUTED: Style(color=background.blend(colours["foreground"], 0.62).rich_color)},
        Style(bgcolor=background.blend(primary, 0.22).rich_color),
        Style(bgcolor=background.blend(colours["foreground"], 0.08).rich_color),
        Style(color=background.rich_color, bgcolor=primary.rich_color, bold=True),
    )


def theme_for(wanted: str | None, colour_system: str | None, no_color: bool) -> str:
    """Return the name of the theme to use: the wanted one, or else a default that suits the terminal.

    NO_COLOR always gets the terminal's own theme. So do 16-colour terminals by default, since they cannot
    show blended shades.
    """
    if no_color:
        return TERMINAL.name
    if wanted in THEMES:
        return str(wanted)
    return DARK.name if colour_system in ("256", "truecolor") else TERMINAL.name
