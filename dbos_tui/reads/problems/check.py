"""`problems --check`: a verdict for cron or a pipeline."""

from collections.abc import Iterable
from dataclasses import replace

from dbos_tui.model.diagnosis import Problem
from dbos_tui.model.notes import Note, unavailable
from dbos_tui.present.diagnosis import PROBLEM_COLUMNS, problem_json
from dbos_tui.reads.declaration import AnswerT, ReadParam, TableOutput
from dbos_tui.text.columns import Clock
from dbos_tui.text.safe import clip

CHECK = ReadParam(
    "check", "a line for each problem, and exit with 1 unless all is well", bool, for_agents=False
)
WIDEST_LINE = 500


def gaps_in(notes: Iterable[Note]) -> list[Note]:
    """Return the notes that say something was left unchecked, without those about routine limits."""
    return [note for note in notes if not note.footnote]


def _lines(problems: list[Problem], _: Clock) -> Iterable[str]:
    return (clip(f"{problem.code}: {problem.summary}", WIDEST_LINE) for problem in problems)


def as_check(answer: AnswerT) -> AnswerT:
    """Return the answer with one line for each problem, and exit status 1 unless all is well.

    It prints nothing when all is well, since cron mails whatever is printed.
    """
    problems, gaps = list(answer.rows), gaps_in(answer.notes)
    if gaps and not problems:
        gaps.append(unavailable("no problem was found, but not everything could be checked"))
    return replace(
        answer,
        rows=problems,
        notes=gaps,
        empty="",
        exit_status=int(bool(problems or gaps)),
        shape=TableOutput(PROBLEM_COLUMNS, problem_json, text=_lines if problems else None),
    )
