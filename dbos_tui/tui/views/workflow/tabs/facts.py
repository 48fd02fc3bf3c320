"""The tabs that show notes: the diagnosis, the workflow's recorded fields, and its related workflows."""

from collections.abc import Iterator
from dataclasses import replace

from dbos_tui.model.diagnosis import Reason
from dbos_tui.model.filters import quote
from dbos_tui.present.payloads.rendering import caption
from dbos_tui.present.tables import status_glyph
from dbos_tui.present.workflows.metadata import facts
from dbos_tui.text.columns import Tone
from dbos_tui.text.units import size
from dbos_tui.tui import routes
from dbos_tui.tui.kit.notes import Paragraph
from dbos_tui.tui.views.findings import finding_notes
from dbos_tui.tui.views.wording import without_flags
from dbos_tui.tui.views.workflow.tabs.tab import NotesTab, TabContext


class WhyTab(NotesTab):
    name = "Why"

    def label(self, shown: TabContext) -> str | None:
        ended = shown.inspection.verdict
        has_unseen_advice = ended and ended.advises and without_flags(ended.sentence) != shown.said
        return self.name if shown.replay or not ended or ended.reasons or has_unseen_advice else None

    def lines(self, shown: TabContext) -> Iterator[Paragraph]:
        if shown.replay:
            yield from (*shown.replay.notes(), Paragraph())
        if isinstance(shown.verdict, str):
            yield Paragraph("", shown.verdict, Tone.MUTED)
            return
        if shown.verdict.advises and not shown.said:
            yield Paragraph("", without_flags(shown.verdict.sentence))
        for index, reason in enumerate(shown.verdict.reasons):
            yield from [Paragraph()] * bool(index)
            notes = finding_notes(_with_topic(reason, shown.replay.topic if shown.replay else None))
            yield from (note for note in notes if note.text != reason.summary or note.text not in shown.said)


def _with_topic(reason: Reason, topic: str | None) -> Reason:
    """Return the reason with `topic` added to its remedy's options, if the remedy is to send a message."""
    if topic is None or not reason.remedy or reason.remedy.action != "workflow send":
        return reason
    options = {**reason.remedy.options, "topic": topic}
    return replace(reason, remedy=replace(reason.remedy, options=options))


class InfoTab(NotesTab):
    name = "Info"

    def lines(self, shown: TabContext) -> Iterator[Paragraph]:
        detail = shown.inspection.detail
        for label, text in facts(detail, self.session.clock()):
            opens = {
                "Parent": routes.ShowWorkflow(text),
                "Forked from": routes.ShowWorkflow(text),
                "Queue": routes.ShowPane("queues", text),
                "Schedule": routes.ShowPane("schedules", text),
                "Object": routes.ShowPane("objects", f"{text}/{detail.columns.get('object_id')}"),
            }
            yield Paragraph(label, text, open=opens.get(label), key=label)
        payloads = detail.payloads
        for label, stored in (
            ("Input", payloads.input),
            ("Output", payloads.output),
            ("Error", payloads.error),
        ):
            if stored:
                decoded = shown.inspection.outlines.get(stored)
                yield Paragraph(label, caption(decoded.payload) if decoded else size(stored.size))


class RelatedTab(NotesTab):
    name = "Related"

    def label(self, shown: TabContext) -> str | None:
        return self.name if any(self.lines(shown)) else None

    def lines(self, shown: TabContext) -> Iterator[Paragraph]:
        detail = shown.inspection.detail
        kinds = (
            ("Parent", [detail.parent], None, None),
            ("Original", [detail.original], None, None),
            ("Fork", detail.forks, "forks", "forked-from"),
            ("Child", detail.children, "children", "parent"),
        )
        for label, linked, section, filter_key in kinds:
            if section in detail.capped:
                everyone = routes.ListWorkflows(f"{filter_key}:{quote(detail.workflow.id)}")
                yield Paragraph(label, f"List all the {section}", Tone.BUSY, everyone, section)
            for each in filter(None, linked):
                glyph, tone = status_glyph(each.true_status)
                tone = tone if tone is Tone.BAD else Tone.PLAIN
                yield Paragraph(
                    label, f"{glyph} {each.id} {each.status}", tone, routes.ShowWorkflow(each.id), each.id
                )
