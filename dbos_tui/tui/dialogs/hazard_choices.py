"""The ways forward from a plan's hazards, as tick boxes and links in the action's dialog."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from textual.containers import Vertical

from dbos_tui.actions.declaration import Action, Plan, Request
from dbos_tui.model.hazards import WayForward
from dbos_tui.model.words import listed, sampled
from dbos_tui.present.hazards import hazard_groups, merged_options, needs_named_target, ways_forward
from dbos_tui.text.safe import safe
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.kit.field import LinkButton, Toggle

MOST_CHOICES = 5

OpenAction = Callable[
    [str, Sequence[str], Mapping[str, object]], object
]  # an action's name, targets, options


class HazardChoices(Vertical):
    """A box changes this plan. A link opens another dialog, for another action or for some of the targets."""

    def __init__(
        self, action: Action, request: Request, changed: Callable[[], object], follow: OpenAction
    ) -> None:
        self._action, self._request, self._changed, self._follow = action, request, changed, follow
        self._ways: dict[Toggle, WayForward] = {}
        self._controls: dict[str, Toggle | LinkButton] = {}  # by label
        for param in action.all_params:
            if param.lifts_hazard and (given := request.options.get(param.name)):
                self._add_box(param.label, WayForward("", {param.name: given}), ticked=True)
        super().__init__(*self._controls.values())

    @property
    def lines(self) -> int:
        """The height that it takes, with the gap above it."""
        return len(self._controls) + bool(self._controls)

    @property
    def first(self) -> Toggle | LinkButton | None:
        return next(iter(self._controls.values()), None)

    def added_to(self, options: Mapping[str, object]) -> Mapping[str, object]:
        """Return the form's options with those of the ticked boxes."""
        for box, way in self._ways.items():
            options = merged_options(options, way.options) if box.value else options
        return options

    def offer(self, plan: Plan) -> None:
        """Show the ways of the hazards that the plan met. A box that is ticked stays, so that it
        can be unticked.
        """
        wanted = dict(list(self._choices(plan))[:MOST_CHOICES])
        for label, control in list(self._controls.items()):
            if label not in wanted and not (isinstance(control, Toggle) and control.value):
                self._controls.pop(label).remove()
        self._ways = {box: way for box, way in self._ways.items() if box in self._controls.values()}
        for label, (way, targets) in wanted.items():
            if label in self._controls:
                continue
            if targets is None:
                self._add_box(label, way, ticked=False)
            else:
                opened = partial(self._follow, way.action or self._action.name, targets, way.options)
                self._controls[label] = LinkButton(label, opened)
            self.mount(self._controls[label])

    def _add_box(self, label: str, way: WayForward, *, ticked: bool) -> None:
        box = self._controls[label] = Toggle(label, ticked, self._changed)
        self._ways[box] = way

    def _choices(self, plan: Plan) -> Iterator[tuple[str, tuple[WayForward, Sequence[str] | None]]]:
        """Yield each label with its way, and for a link the targets to open. The ways that override
        come last.
        """
        found = {}
        for hazard, targets in hazard_groups(plan.targets, plan.hazards):
            is_whole_request = self._request.named and list(self._request.targets) == targets
            for way in filter(lambda each: each.is_command, ways_forward(hazard)):
                is_link = needs_named_target(way) and not (
                    is_whole_request and not way.action and not way.targets
                )
                opened = (way.targets or targets[: 1 if way.action else None]) if is_link else None
                found[_label(way, opened)] = way, opened
        return iter(sorted(found.items(), key=lambda choice: "allow" in choice[1][0].options))


def _label(way: WayForward, opened: Sequence[str] | None) -> str:
    """Return a way's condition, and what choosing it does."""
    effects = {
        "harmless": "treat {} as harmless",
        "step": "start at {}",
        "allow": "allow {}",
        "app-version": "use version {}",
    }
    does = [
        effects[name].format(listed(value, 3) if isinstance(value, tuple) else value)
        for name, value in way.options.items()
        if name in effects
    ]
    if opened:
        does.insert(0, f"{way.action.split()[-1] if way.action else 'open'} {sampled(list(opened), 24)}")
    return safe(sentence(way.condition).removesuffix(".") + (f": {', '.join(does)}" if does else ""))
