"""The output of `workflow transcript --follow`: only what is new since the last read."""

from collections import Counter
from collections.abc import Hashable, Iterator

from dbos_tui.model.transcript import Transcript, Turn, TurnRole, TurnState
from dbos_tui.present.workflows.transcript import SPEAKER_CELLS, closing_line, printed, shown_turns, speaker
from dbos_tui.text.columns import GAP
from dbos_tui.text.safe import pad, safe, safe_block

_MARGIN = " " * (SPEAKER_CELLS + GAP)


class TranscriptFollower:
    """Remembers which turns were printed, so that each read of a transcript prints only the new ones.

    A tool call that was printed as waiting, or with an inferred result, is printed again once its result
    is known.
    """

    def __init__(self, *, full: bool) -> None:
        self._full = full
        self._printed: Counter[Hashable] = Counter()
        self._streamed: dict[Hashable, str] = {}
        self._open_stream: Hashable = None  # the one whose line is not ended

    def new_text(self, transcript: Transcript) -> str:
        """Return the text of the turns and stream chunks that earlier calls have not returned."""
        seen: Counter[Hashable] = Counter()
        pieces: list[str] = []
        for turn in shown_turns(transcript.turns):
            if turn.role is TurnRole.STREAM and turn.text:
                pieces += self._more_of_stream(turn)
                continue
            identity = (
                turn.workflow_id,
                turn.role,
                turn.text,
                turn.name,
                turn.call_id,
                turn.state is TurnState.WAITING,
                turn.role is TurnRole.TOOL and turn.inferred,
            )
            seen[identity] += 1
            interrupts = self._open_stream and turn.role is TurnRole.USER and turn.state is TurnState.MISSING
            if seen[identity] > self._printed[identity] and not interrupts:
                pieces += self._rest_of_reply(turn) or self._whole(turn)
        self._printed |= seen
        if not transcript.workflow.is_active:
            pieces += (self._end_line(), f"\n{closing_line(transcript)}\n")
        return "".join(pieces)

    def _whole(self, turn: Turn) -> list[str]:
        return [self._end_line(), *(f"{line}\n" for line in printed(turn, full=self._full))]

    def _rest_of_reply(self, turn: Turn) -> list[str]:
        """Return the rest of a reply whose beginning was just printed as a stream, or else nothing."""
        begun = self._streamed.get(self._open_stream, "").strip()
        if not (begun and turn.role is TurnRole.ASSISTANT and turn.text.startswith(begun)):
            return []
        sent = self._streamed.pop(self._open_stream).lstrip()
        return [_indented(turn.text[len(sent) :]), self._end_line()]

    def _more_of_stream(self, turn: Turn) -> Iterator[str]:
        stream = turn.workflow_id, turn.name, turn.call_id
        known = self._streamed.get(stream, "")
        continues = turn.text.startswith(known)
        if new := turn.text[len(known) :] if continues else turn.text:
            if stream != self._open_stream or not continues:
                yield f"{self._end_line()}{pad(speaker(turn).text, len(_MARGIN))}{safe(turn.name or '')}: "
            yield _indented(new)
            self._streamed[stream], self._open_stream = turn.text, stream

    def _end_line(self) -> str:
        was_open, self._open_stream = self._open_stream is not None, None
        return "\n" * was_open


def _indented(text: str) -> str:
    return safe_block(text).replace("\n", f"\n{_MARGIN}")
