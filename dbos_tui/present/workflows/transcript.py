"""A conversation as lines of a given width, and as JSON."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from dbos_tui.model import status
from dbos_tui.model.times import span
from dbos_tui.model.transcript import TokenUsage, Transcript, Turn, TurnRole, TurnState
from dbos_tui.model.values import UNDEFINED
from dbos_tui.model.words import count_of
from dbos_tui.payloads.notation import inline
from dbos_tui.present.json_documents import Document
from dbos_tui.present.payloads.json_data import as_data
from dbos_tui.present.tables import status_glyph
from dbos_tui.text.columns import GAP, Clock, Tone, Toned
from dbos_tui.text.safe import pad, safe, width_of
from dbos_tui.text.units import dollars
from dbos_tui.text.wrapping import wrapped

VALUE_KEYS = ("text", "arguments", "result")
MESSAGE_KEYS = ("error", "tool", "model")

SPEAKER_CELLS = 11
FIGURE_CELLS = 27
ROOM_FOR_FIGURES = 100  # in a narrower width, tokens and time follow the text
PRINTED_LINES = 12
UNFOLDED_CHARS = 200_000
DEEPEST_INDENT = 4

_GLYPHS = {TurnState.DONE: status.SUCCESS, TurnState.FAILED: status.ERROR, TurnState.WAITING: status.DELAYED}
_TONES = {
    TurnRole.USER: Tone.STRONG,
    TurnRole.ASSISTANT: Tone.PLAIN,
    TurnRole.TOOL: Tone.PLAIN,
    TurnRole.STREAM: Tone.BUSY,
}


class TurnLine(NamedTuple):
    speaker: Toned
    text: Toned
    figures: str = ""


def shown_turns(turns: Sequence[Turn]) -> list[Turn]:
    """Return the turns without replies that only call tools. Their tokens move to their first call."""
    shown: list[Turn] = []
    for turn in turns:
        reply = shown[-1] if shown and turn.role is TurnRole.TOOL else None
        if reply and reply.role is TurnRole.ASSISTANT and reply.state is TurnState.DONE and not reply.text:
            shown[-1] = replace(turn, usage=None if reply.copied else reply.usage)
        else:
            shown.append(turn)
    return shown


def speaker(turn: Turn) -> Toned:
    """Return the label before a turn: its role, with a glyph for its state and "*" if it is inferred."""
    word = f"{turn.role}{'*' if turn.inferred else ''}"
    if turn.state is TurnState.MISSING:
        return Toned(f"? {word}", Tone.MUTED)
    if turn.role in (TurnRole.TOOL, TurnRole.STEP) or turn.state is TurnState.FAILED:
        glyph = status_glyph(_GLYPHS[turn.state])
        return Toned(f"{glyph.text} {word}", glyph.tone)
    return Toned(f"  {word}", Tone.STRONG if turn.role is TurnRole.USER else Tone.MUTED)


def _words(turn: Turn, most: int) -> str:
    outcome = turn.error or (turn.why_missing and f"({turn.why_missing})")
    if turn.name is None:
        return turn.text or outcome or "(no text)"
    if turn.role is TurnRole.STREAM:
        return f"{turn.name}: {turn.text or outcome or inline(turn.result, most)}"
    if not outcome and turn.result not in (None, UNDEFINED):
        outcome = inline(turn.result, most)
    arguments = inline(turn.arguments, most) if turn.arguments else ""
    if outcome and len(arguments) > most // 2:  # the result must not be folded away behind them
        arguments = f"{arguments[: most // 2]}…"
    return " ".join(filter(None, (turn.name, arguments, outcome and f"→ {outcome}")))


def _tokens(usage: TokenUsage) -> str:
    return f"{usage.input_tokens:,} → {usage.output_tokens:,} tokens"


def _figures(turn: Turn) -> str:
    if turn.copied:
        return "copied"
    took = span(turn.took)
    return f"{_tokens(turn.usage)} {took:>6}".rstrip() if turn.usage else took


def _text_cells(width: int) -> int:
    figures = FIGURE_CELLS + GAP if width >= ROOM_FOR_FIGURES else 0
    return max(width - SPEAKER_CELLS - GAP - figures, 12)


def turn_lines(turn: Turn, width: int, most_lines: int | None, unfolds: str) -> list[TurnLine]:
    """Wrap a turn into safe lines. Past `most_lines` it is cut, with `unfolds` saying how to see the rest."""
    indent = "│ " * min(turn.depth, DEEPEST_INDENT)
    room = max(_text_cells(width) - len(indent), 4)
    most = (most_lines + 1) * room if most_lines else UNFOLDED_CHARS
    words = _words(turn, most)
    texts = [line for part in words[:most].split("\n") for line in wrapped(part.expandtabs(4), room, most)]
    tone = Tone.BAD if turn.error else _TONES.get(turn.role, Tone.MUTED)
    tone = Tone.MUTED if turn.name is None and not (turn.text or turn.error) else tone
    lines = [TurnLine(Toned(""), Toned(indent + text, tone)) for text in texts]
    if len(words) > most or (most_lines and len(lines) > most_lines + 1):
        more = f"… {unfolds}" if most_lines else "… the rest is in its step"
        lines[most_lines or len(lines) :] = [TurnLine(Toned(""), Toned(indent + more, Tone.MUTED))]
    lines[0] = lines[0]._replace(speaker=speaker(turn))
    figures = _figures(turn)
    at = 0 if width >= ROOM_FOR_FIGURES else -1
    if figures and width_of(lines[at].text.text) + GAP + len(figures) > width - SPEAKER_CELLS - GAP:
        return [*lines, TurnLine(Toned(""), Toned(indent, Tone.MUTED), figures)]
    lines[at] = lines[at]._replace(figures=figures)
    return lines


def cells(line: TurnLine, width: int) -> tuple[Toned, ...]:
    """Return a line's speaker, text and figures, padded to fill `width`."""
    rest = width - SPEAKER_CELLS - GAP - width_of(line.text.text)
    return (
        Toned(pad(line.speaker.text, SPEAKER_CELLS + GAP), line.speaker.tone),
        line.text,
        Toned(pad(line.figures, rest, right=True), Tone.MUTED),
    )


def totals(transcript: Transcript) -> str:
    """Return a line with the model calls, tokens and cost, or an empty string if no model was called."""
    usage, copied = transcript.usage, transcript.copied_usage
    if not transcript.model_calls and copied == TokenUsage():
        return ""
    cost = "" if usage.cost is None else f", {dollars(float(usage.cost))}"
    besides = "" if copied == TokenUsage() else f"; not counting {_tokens(copied)} that a fork copied"
    return f"{count_of(transcript.model_calls, 'model call')}, {_tokens(usage)}{cost}{besides}"


def printed(turn: Turn, *, full: bool) -> Iterator[str]:
    """Yield a turn's lines at the terminal's width. Unless `full`, a long turn is cut."""
    width = min(shutil.get_terminal_size((120, 24)).columns, 160)
    for line in turn_lines(turn, width, None if full else PRINTED_LINES, "--full prints the rest"):
        yield "".join(cell.text for cell in cells(line, width)).rstrip()


def closing_line(transcript: Transcript) -> str:
    """Return a transcript's last line: the workflow's status and the totals."""
    return " · ".join(filter(None, (safe(transcript.workflow.status), totals(transcript))))


def transcript_lines(transcript: Transcript, _: Clock, *, full: bool = False) -> Iterator[str]:
    for turn in shown_turns(transcript.turns):
        yield from printed(turn, full=full)
    yield "\n" * bool(transcript.turns) + closing_line(transcript)


def _usage_json(usage: TokenUsage) -> Document:
    cost = None if usage.cost is None else float(usage.cost)
    return {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "cost_usd": cost}


def _turn_json(turn: Turn) -> Document:
    return {
        "role": turn.role.value,
        "state": turn.state.value,
        "text": turn.text or None,
        "tool": turn.name if turn.role is TurnRole.TOOL else None,
        "arguments": as_data(turn.arguments),
        "result": as_data(turn.result),
        "error": turn.error,
        "missing": turn.why_missing,
        "inferred": turn.inferred,
        "model": turn.model,
        "usage": _usage_json(turn.usage) if turn.usage else None,
        "took_ms": turn.took,
        "workflow_id": turn.workflow_id,
        "function_id": turn.step.function_id if turn.step else None,
        "function_name": turn.step.name if turn.step else None,
        "key": turn.name if turn.role is TurnRole.STREAM else None,
        "copied": turn.copied,
        "depth": turn.depth,
    }


def transcript_json(transcript: Transcript) -> Document:
    return {
        "workflow_id": transcript.workflow.id,
        "status": transcript.workflow.status,
        "turns": list(map(_turn_json, transcript.turns)),
        "model_calls": transcript.model_calls,
        "usage": _usage_json(transcript.usage),
        "copied_usage": _usage_json(transcript.copied_usage),
    }
