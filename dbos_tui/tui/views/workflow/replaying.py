"""Replays the workflow on screen on the profile's code, and turns the result into notes and cells."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress

from textual.app import SuspendNotSupported
from textual.widget import Widget

from dbos_tui.config.external_editor import open_in_external_editor
from dbos_tui.config.file import ProfileCode
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.workflow import Workflow
from dbos_tui.present.workflows.steps import StepLine
from dbos_tui.replay.code import find_code
from dbos_tui.replay.model import ReplayedCall, ReplayResult, ReplayVerdict
from dbos_tui.replay.present import GLYPHS, arguments_text
from dbos_tui.replay.process import CodeFailed, RunnerProcess
from dbos_tui.replay.replaying import replay_next_runs
from dbos_tui.sdk.built_in_steps import RECEIVE
from dbos_tui.text.columns import Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.kit.notes import Paragraph
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.wording import without_flags

_TONES = {ReplayVerdict.MATCHES: Tone.GOOD, ReplayVerdict.UNKNOWN: Tone.WARN}


class WorkflowReplay:
    """One replay of one workflow. It starts at once, on a thread and a connection of its own."""

    def __init__(
        self,
        owner: Widget,
        session: Session,
        code: ProfileCode,
        workflow: Workflow,
        ended: Callable[[], object],
    ) -> None:
        """Start the replay, or raise UsageError if the profile's code or Python does not exist."""
        self.result: ReplayResult | None = None
        self._calls: dict[int, ReplayedCall] = {}
        self._error: InspectorError | None = None
        self._session, self._target, self._ended = session, code.target, ended
        self._runner = RunnerProcess(find_code(code.target, code.python, code.folder))
        self._poller = Poller(owner, session, self._fail)
        self._poller.compute(lambda: self._replay(workflow), self._take)

    def _replay(self, workflow: Workflow) -> ReplayResult:
        with self._session.connect(purpose="replay") as db, self._runner as runner:
            return next(db.read(replay_next_runs, [workflow], runner))

    def _take(self, result: ReplayResult) -> None:
        self.result = result
        self._calls = {call.function_id: call for call in (*result.steps, result.next) if call}
        self._ended()

    def _fail(self, error: InspectorError) -> None:
        self._error = error
        self._ended()

    def close(self) -> None:
        """End the replay's process if it is still running."""
        self._poller.stop()
        self._runner.kill()

    @property
    def topic(self) -> str | None:
        """Return the topic of the `recv` that the replayed code would call next, or None if it calls no
        `recv`.
        """
        call = self.result and self.result.verdict is ReplayVerdict.MATCHES and self.result.next
        return call.topic if call and call.name == RECEIVE else None

    def call_for(self, line: StepLine) -> ReplayedCall | None:
        """Return the call that made this step, or None if the replay made no such call."""
        if line.unanswered:  # the row is the deadline, which has the ID after that of the wait
            matches = self.result and self.result.verdict is ReplayVerdict.MATCHES
            return self._calls.get(line.step.function_id - 1) if matches else None
        call = self._calls.get(line.step.function_id)
        return call if call and call.name == line.step.name else None

    def call_text(self, line: StepLine) -> str | None:
        """Return a step as a call with its arguments, or None if the replay made no such call."""
        call = self.call_for(line)
        return _call_text(call) if call else None

    def place_text(self, line: StepLine) -> str:
        """Return the file name and line of a step's call, or ""."""
        call = self.call_for(line)
        return os.path.basename(call.location or "") if call else ""

    def notes(self) -> Iterator[Paragraph]:
        """Yield paragraphs on the replay: its verdict, next call, source line and stack, or its progress
        or error.
        """
        if self._error:
            yield Paragraph("", sentence(f"cannot replay: {without_flags(str(self._error))}"), Tone.BAD)
            lines = self._error.last_lines if isinstance(self._error, CodeFailed) else ()
            yield from (Paragraph("", line, Tone.MUTED) for line in lines)
        elif (result := self.result) is None:
            yield Paragraph("", f"Replaying on {self._target}…", Tone.MUTED)
        else:
            verdict = f"{GLYPHS[result.verdict]} Replay {result.verdict}: {result.reason}"
            yield Paragraph("", sentence(verdict), _TONES.get(result.verdict, Tone.BAD))
            if self.topic is not None:
                yield Paragraph("", f"It waits on topic '{self.topic}' (reconstructed).", Tone.STRONG)
            elif result.next:
                yield Paragraph("", f"Next: {_call_text(result.next)} (reconstructed)")
            if result.location:
                yield Paragraph("", f"At {result.location}")
            yield from (Paragraph("", line, Tone.MUTED) for line in (result.stack or "").splitlines())

    def location_of(self, line: StepLine | None) -> str | None:
        """Return the `file:line` that called this step, or else the one at which the replay ended, if
        known.
        """
        if line and (call := self.call_for(line)) and call.location:
            return call.location
        return self.result.location if self.result else None

    def open_in_editor(self, location: str) -> None:
        """Open a `file:line` in $VISUAL or $EDITOR, which has the terminal until it ends."""
        path, _, number = location.rpartition(":")
        with ExitStack() as stack:
            with suppress(SuspendNotSupported):  # there is no terminal to hand to the editor
                stack.enter_context(self._session.shell.suspend())
            try:
                open_in_external_editor(path, int(number))
            except InspectorError as error:
                self._session.warn(str(error))


def _call_text(call: ReplayedCall) -> str:
    return f"{call.name.removeprefix('DBOS.')}({arguments_text(call)})"
