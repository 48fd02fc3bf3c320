"""Counts the model tokens that the runs in some statistics used."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from dbos_tui import payloads
from dbos_tui.agents.message_formats import reply_in
from dbos_tui.db.queries.steps.bulk import own_steps_named
from dbos_tui.diagnosis.significance import even_sample
from dbos_tui.model.notes import Note, sampled, unavailable
from dbos_tui.model.transcript import TokenUsage
from dbos_tui.model.words import count_of
from dbos_tui.reads.agents.model_steps import model_step_names
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.stats.model import Figures
from dbos_tui.reads.workflows.detail import with_full_text

PROBED = 200  # runs, spread over all names, that tell which names are agents
PROBED_OF_EACH = 20
MOST_RUNS = 1_000
MOST_CALLS = 5_000
RUNS_AT_ONCE = 20

_Run = tuple[str, float]  # its ID and weight. A plain tuple, since every run of the period gets one


@dataclass
class TokenCount:
    """Totals the tokens for each stats key: `add` every run, then `read`, then use `added_to`.

    A call counts for the workflow that made it, and not for its parent or its forks.
    """

    notes: list[Note] = field(default_factory=list)
    _runs: dict[tuple[str | None, str], list[_Run]] = field(default_factory=lambda: defaultdict(list))
    _usage: dict[str | None, list[TokenUsage]] = field(default_factory=lambda: defaultdict(list))
    _estimated: set[str | None] = field(default_factory=set)
    _uncounted: int = 0

    def add(self, key: str | None, name: str, workflow_id: str, weight: float) -> None:
        self._runs[key, name].append((workflow_id, weight))

    def read(self, inspector: Inspector) -> None:
        """Find which of the added runs call a model, and read the usage of a sample of them."""
        each = min(max(PROBED // max(len(self._runs), 1), 1), PROBED_OF_EACH)
        probes = [(run, name) for (_, name), runs in self._runs.items() for run, _ in even_sample(runs, each)]
        steps = model_step_names(inspector, dict(even_sample(probes, PROBED)))
        groups = [(key, name) for key, name in self._runs if name in steps]
        for key, name in groups:
            self._read_group(inspector, key, self._runs[key, name], sorted(steps[name]), len(groups))
        if self._estimated:
            self.notes.append(sampled("tokens marked ~ are estimated from an even sample of the runs"))
        if self._uncounted:
            calls = count_of(self._uncounted, "model call")
            self.notes.append(unavailable(f"tokens leave out {calls} whose count cannot be read"))

    def _read_group(
        self, inspector: Inspector, key: str | None, runs: Sequence[_Run], names: Sequence[str], groups: int
    ) -> None:
        chosen = even_sample(runs, max(MOST_RUNS // groups, 1))
        batches = -(-len(chosen) // RUNS_AT_ONCE)
        weights: dict[str, float] = {}
        calls: list[tuple[str, TokenUsage]] = []
        for batch in (chosen[first::batches] for first in range(batches)):  # each spans the whole period
            if len(calls) > MOST_CALLS // groups:
                break
            weights |= batch
            for owner, step in own_steps_named(inspector.db, [run for run, _ in batch], names):
                output = with_full_text(inspector, step.output)
                reply = reply_in(payloads.decode(output).value) if output else None
                if reply and reply.usage:
                    calls.append((owner, reply.usage))
                else:
                    self._uncounted += 1
        scale = sum(weight for _, weight in runs) / sum(weights.values())
        self._usage[key] += (_times(usage, weights[owner] * scale) for owner, usage in calls)
        if len(weights) < len(runs):
            self._estimated.add(key)

    def added_to(self, key: str | None, figures: Figures) -> Figures:
        """Return the figures with this key's tokens and cost filled in."""
        if not self._usage.get(key):
            return figures
        total = TokenUsage.total(self._usage[key])
        return replace(
            figures,
            input_tokens=total.input_tokens,
            output_tokens=total.output_tokens,
            cost_usd=None if total.cost is None else float(total.cost),
            tokens_sampled=figures.sampled or key in self._estimated,
        )


def _times(usage: TokenUsage, weight: float) -> TokenUsage:
    cost = None if usage.cost is None else usage.cost * Decimal(weight)
    return TokenUsage(round(usage.input_tokens * weight), round(usage.output_tokens * weight), cost)
