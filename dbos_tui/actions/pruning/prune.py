"""The prune action and its plan, which is a summary because the workflows may be millions."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dbos_tui.actions.declaration import Action, ActionParam, Plan, Request, Subject
from dbos_tui.actions.draft import Draft, Objection, drafted, option_text
from dbos_tui.actions.pruning.earlier_prunes import ENDED_BEFORE, PRUNE_NAME
from dbos_tui.actions.pruning.estimate import PruneEstimate, estimate_prune
from dbos_tui.actions.pruning.export_files import folder_named
from dbos_tui.actions.pruning.hazards import hazards_of
from dbos_tui.actions.pruning.run import LARGEST_BATCH, PruneJob, PruneRun
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.retention.orphans import count_orphans, orphan_tables
from dbos_tui.db.queries.retention.storage import row_count_of, usage_by_name
from dbos_tui.db.queries.workflows.export import other_tables_with
from dbos_tui.db.writes.deletions import DELETED_FROM
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.filters import Filter, parse_filter
from dbos_tui.model.hazards import Hazard, HazardKind
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.retention import KeepReason, Retention
from dbos_tui.model.times import DAY, HOUR, full_time, iso, parse_span, span
from dbos_tui.model.words import count_of, listed
from dbos_tui.text.units import size
from dbos_tui.text.wrapping import sentence

MOST_NAMES = 6


def _rule(db: Connection, request: Request) -> Retention | None:
    """Return the retention rule that the options describe, or None if only orphans are to be deleted."""
    text, filter_text = option_text(request, "older-than"), request.options.get("filter")
    if text is None:
        if filter_text is not None or not request.options.get("orphans") or "older-than" in request.options:
            raise UsageError("give --older-than, such as 30d, or else only --orphans")
        return None
    age, now = parse_span(text), db.now()
    if age is None or "M" in text:  # which would be read as minutes, and is meant as months
        raise UsageError(f"--older-than takes an age such as 30d or 12h, not '{text[:80]}'")
    query = parse_filter(filter_text or "")
    if filter_text is not None and not query.terms:
        raise UsageError("the filter is empty; to take every name, leave --filter out")
    return Retention(
        max(now - age, 0),
        now,
        query,
        request.scope,
        unclaimed=bool(request.options.get("unclaimed")),
        takes_referred=request.allows(HazardKind.IN_USE),
        leaves_gaps=request.allows(HazardKind.LEAVES_GAP),
    )


def _folder(db: Connection, request: Request) -> Path | None:
    """Return the folder of `--export-to`, or None without that option."""
    if "export-to" not in request.options:
        return None
    if (text := option_text(request, "export-to")) is None:
        raise UsageError("--export-to takes the name of a folder")
    if request.options.get("orphans"):
        raise UsageError("--export-to saves whole workflows, so run --orphans by itself")
    db.schema.require("workflow_status", "inputs")  # as any export does
    return folder_named(text)


def _warnings(rule: Retention) -> Iterator[str]:
    if (age := rule.now - rule.ended_before) < DAY:
        yield f"The age is less than a day: {span(age)}. In an age, m means minutes."
    yield "A deleted ID can run again: starting a workflow with it is no longer ignored."


def _pause_seconds(request: Request) -> float:
    text = option_text(request, "pause") or "0s"
    pause = int(text[:-2]) if re.fullmatch("[0-9]{1,9}ms", text) else parse_span(text)
    if pause is None or pause > HOUR:
        raise UsageError(f"--pause takes up to an hour, such as 500ms or 2s, not '{text[:80]}'")
    return pause / 1000


def _describe_deleted(db: Connection, draft: Draft, found: PruneEstimate) -> None:
    """Add the statuses, names and size of the workflows to be deleted to the draft."""
    usage_of = usage_by_name(db, list(found.going), found.weight)
    usages = sorted(usage_of.items(), key=lambda each: (-each[1].workflows, each[0]))
    names = [f"{round(usage.workflows):,} {name or '(no name)'}" for name, usage in usages]
    by_status = Counter(found.going.values()).most_common()
    rows, in_all = round(sum(u.rows for _, u in usages)), sum(u.bytes for _, u in usages)
    draft.facts += [
        ("Statuses", ", ".join(f"{round(count * found.weight):,} {status}" for status, count in by_status)),
        ("Names", listed(names, MOST_NAMES)),
        ("Size", f"about {size(in_all)} in {rows:,} rows"),
    ]


def _describe_workflows(db: Connection, draft: Draft, rule: Retention, found: PruneEstimate) -> int:
    """Describe the old workflows in the draft. Return how many the run will examine, or 0 if none can go."""
    spared, weight = found.spared, found.weight
    draft.warnings += [sentence(note.text) for note in found.notes]
    total = count_of(round(len(found.going) * weight), "workflow")
    if weight != 1:
        total = f"about {total}" if found.going else "any matching workflows (a sample had none)"
    draft.headline = f"Delete {total} that ended before {full_time(rule.ended_before)}"
    if rule.query.terms:
        draft.facts.append(("Filter", rule.query.text))
    if rule.scope.apps:
        draft.facts.append(("Owner", listed(rule.scope.apps) + ", or unclaimed" * rule.unclaimed))
    if found.going:
        _describe_deleted(db, draft, found)
    if reasons := [f"{round(spared[why] * weight):,} {why}" for why in KeepReason if spared[why]]:
        draft.facts.append(("Spares", "; ".join(reasons)))
    if rule.query.terms and spared[KeepReason.FAMILY]:
        draft.warnings.append(
            "A family is deleted only if the filter matches all of it, as name:parent,child would."
        )
    if weight != 1:
        draft.facts.append(
            ("Sampled", f"1 in {weight:,.0f} of {found.old:,} old workflows; the run checks each")
        )
    elif not found.going:
        return 0
    draft.warnings += _warnings(rule)
    return found.old


def _check_unsaved_tables(db: Connection, draft: Draft, going: list[str]) -> None:
    """Record a hazard if these workflows have rows in tables that an export does not hold."""
    if unknown := other_tables_with(db, going):
        summary = "rows in tables unknown to this release would not be saved, and may be deleted too"
        draft.check(Hazard(HazardKind.UNKNOWN_COLUMNS, summary, listed(unknown)))


def _describe_orphans(db: Connection, request: Request, draft: Draft) -> int:
    """Describe the orphaned rows in the draft. Return how many rows the run will examine, or 0 if none
    can go.
    """
    extents = {shape: row_count_of(db, shape.name) for shape in orphan_tables(db)}
    counts = {shape.name: count_orphans(db, shape, extents[shape], request.scope) for shape in extents}
    is_exact, rows = all(extent.exact for extent in extents.values()), sum(c.rows for c in counts.values())
    total = ("" if is_exact else "about ") + count_of(rows, "orphaned row")
    draft.headline = f"{draft.headline}, and {total}" if draft.headline else f"Delete {total}"
    if rows:
        tables = ", ".join(f"{count.rows:,} in {table}" for table, count in counts.items() if count.rows)
        draft.facts.append(("Orphans", f"{tables}: about {size(sum(c.bytes for c in counts.values()))}"))
    if not is_exact:
        draft.facts.append(("Orphans seen", "in a sample of the large tables; the run checks each row"))
    return sum(extent.rows for extent in extents.values()) if rows or not is_exact else 0


@drafted
def _plan(db: Connection, request: Request, draft: Draft) -> Plan:
    if db.schema.row_security:
        raise Refused("row security may hide rows from this role, so it cannot tell what is safe to delete")
    only_orphans = request.options.get("orphans") and "older-than" not in request.options
    draft.target = "old workflows"
    draft.headline = "Delete orphaned rows." if only_orphans else "Delete old workflows."
    rule, folder, pause = _rule(db, request), _folder(db, request), _pause_seconds(request)
    with_orphans, batch = bool(request.options.get("orphans")), request.options.get("batch", LARGEST_BATCH)
    if not 1 <= batch <= LARGEST_BATCH:
        raise UsageError(f"--batch takes a number from 1 to {LARGEST_BATCH:,}")
    if with_orphans and request.scope.apps and not request.options.get("unclaimed"):
        raise Objection("an orphan may have been any application's, so within a scope it takes --unclaimed")
    draft.target, draft.headline = draft.target if rule else "orphans", ""
    found = estimate_prune(db, rule) if rule else None
    hazards = request.allowance.judge(hazards_of(found.blocked, found.weight) if found else ())
    work = _describe_workflows(db, draft, rule, found) if rule and found else 0
    work += _describe_orphans(db, request, draft) if with_orphans else 0
    draft.headline += "."
    if not work:
        reason = "there is nothing to delete" + " yet" * bool(hazards)
        return replace(
            draft.plan([Result(draft.target, Outcome.SKIPPED, reason, hazards=hazards)]), hazards=hazards
        )
    if folder and found:
        _check_unsaved_tables(db, draft, list(found.going))
        draft.facts.append(("Saves", f"the workflows in {folder}, before deleting them"))
    draft.facts.append(("Effect", "permanent, in short transactions; it can be stopped and run again"))
    draft.confirm_word = PRUNE_NAME
    draft.logged = {"orphans": with_orphans, "apps": request.scope.apps, "export_to": folder and str(folder)}
    if rule:
        draft.logged |= {
            ENDED_BEFORE: iso(rule.ended_before),
            "filter": rule.query.text,
            "unclaimed": rule.unclaimed,
        }
    run = PruneRun(
        PruneJob(draft.target, request.database, rule, request.scope if with_orphans else None, folder, batch)
    )
    plan = draft.plan([Result(draft.target, Outcome.PLANNED)], run.batches)
    # These hold back only a part of the work, so the result carries them without being skipped.
    targets = tuple(replace(each, hazards=(*each.hazards, *hazards)) for each in plan.targets)
    return replace(
        plan, targets=targets, hazards=hazards, afterwards=run.explain, work=work, pause_seconds=pause
    )


PRUNE = Action(
    "",
    PRUNE_NAME,
    "Prune old workflows",
    "delete finished workflows by age, or rows whose workflow is gone",
    Subject.DATABASE,
    _plan,
    (
        ActionParam(
            "older-than", "Older than", "delete those that ended this long ago: 30d, 12h", metavar="AGE"
        ),
        ActionParam("filter", "Filter", "only those that match, such as status:success", Filter),
        ActionParam("unclaimed", "Unclaimed too", "within a scope, also delete rows that nobody owns", bool),
        ActionParam("orphans", "Orphans", "delete rows whose workflow is gone", bool),
        ActionParam(
            "export-to",
            "Export to",
            "first save the workflows in this folder",
            metavar="DIR",
            for_agents=False,
        ),
        ActionParam("pause", "Pause", "wait this long after each transaction: 500ms, 2s", metavar="TIME"),
        ActionParam(
            "batch", "Batch", f"workflows in a transaction, at most (default {LARGEST_BATCH})", int, "N"
        ),
    ),
    updates=("workflow_status",),  # to lock its rows
    deletes_from=DELETED_FROM,
)
