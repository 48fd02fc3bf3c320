"""The ways forward from a plan's hazards, as checkboxes and buttons in the action's dialog."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from textual.containers import Vertical

from dbos_tui.actions.declaration import Action, Plan, Request
from dbos_tui.model.hazards import OptionValue, WayForward
from dbos_tui.model.words import listed, listed_briefly
from dbos_tui.present.hazards import hazard_groups, merged_options, needs_named_target, ways_forward
from dbos_tui.text.columns import Tone
from dbos_tui.text.safe import safe
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.kit.field import ArrowButton, StatusText, Toggle

MOST_CHOICES = 5

# Takes an action's name, its targets and its options.
OpenAction = Callable[[str, Sequence[str], Mapping[str, object]], object]

_WHAT_AN_OPTION_DOES = {
    "harmless": "treat as harmless",
    "step": "start at {}",
    "allow": "allow {}",
    "app-version": "use version {}",
}
_EXECUTOR_GONE = {"executor-gone": True}
_EXECUTOR_GONE_LABEL = "Executor is gone: no process is running it"


class HazardChoice(NamedTuple):
    """One option that the dialog offers for getting past a hazard, and the skipped targets that it is for."""

    way: WayForward
    targets: Sequence[str] = ()
    opens: Sequence[str] = ()  # the targets of the dialog that it leads to; none for a tick box


class HazardChoices(Vertical):
    """The choices for a plan's hazards.

    A checkbox changes this plan. A button opens a dialog for another action, or for some of the targets.
    """

    def __init__(
        self, action: Action, request: Request, changed: Callable[[], object], follow: OpenAction
    ) -> None:
        self._action, self._request, self._changed, self._follow = action, request, changed, follow
        self._heading = StatusText()
        self._choices: dict[str, HazardChoice] = {}  # by label
        self._controls: dict[str, Toggle | ArrowButton] = {}  # by label, in the order shown
        self._is_bulk = self.has_hidden = False
        for param in action.all_params:
            if param.lifts_hazard and (given := request.options.get(param.name)):
                way = WayForward(param.label, {param.name: given})
                label = _label(way, ()) if given is True else safe(f"{param.label}: {listed(given, 3)}")
                self._choices[label] = HazardChoice(way)
                self._controls[label] = Toggle(label, True, changed)
        self._given = dict(self._choices)  # ticked by the request, and always shown
        super().__init__(self._heading, *self._controls.values())

    @property
    def lines(self) -> int:
        """Return the height in lines, including the gap above."""
        return len(self._controls) + bool(self._controls) + bool(self._heading.text)

    @property
    def first(self) -> Toggle | ArrowButton | None:
        return next(iter(self._controls.values()), None)

    @property
    def help(self) -> str:
        """Return a line that names the targets of the focused choice, or "" if the plan has only one
        target.
        """
        focused = (
            self._choices[label] for label, each in self._controls.items() if each is self.screen.focused
        )
        choice = next(focused, None)
        return (
            f"For {listed_briefly(list(choice.targets))}"
            if self._is_bulk and choice and choice.targets
            else ""
        )

    def added_to(self, options: Mapping[str, object]) -> Mapping[str, object]:
        """Return the form's options with those of the ticked boxes."""
        for choice in self._ticked().values():
            options = merged_options(options, choice.way.options)
        return options

    def offer(self, plan: Plan, *, in_full: bool) -> None:
        """Show a checkbox or button for each way to get past the plan's hazards. Ticked boxes always
        stay.

        If the plan can already act on some targets, boxes that override a hazard are shown only with
        `in_full`.
        """
        self._is_bulk = len(plan.targets) > 1
        met = self._choices_for(plan)
        overrides = [label for label, choice in met.items() if "allow" in choice.way.options]
        self.has_hidden = bool(overrides and plan.planned and not in_full)
        met = {label: met[label] for label in met if not (self.has_hidden and label in overrides)}
        given = [choice.way.options for choice in self._given.values()]
        new = {label: choice for label, choice in met.items() if choice.way.options not in given}
        self._choices = self._given | self._ticked() | dict(list(new.items())[:MOST_CHOICES])
        for label in self._controls.keys() - self._choices.keys():
            self._controls.pop(label).remove()
        self._controls = {
            label: self._controls.get(label) or self._add_control(label) for label in self._choices
        }
        for control in reversed(self._controls.values()):
            self.move_child(control, after=self._heading)
        heading = (
            "For the skipped targets:" if plan.planned else "This is not safe yet. Choose a way forward:"
        )
        self._heading.say(heading if met else "", Tone.MUTED if plan.planned else Tone.WARN)

    def _ticked(self) -> dict[str, HazardChoice]:
        controls = self._controls.items()
        return {
            label: self._choices[label] for label, box in controls if isinstance(box, Toggle) and box.value
        }

    def _add_control(self, label: str) -> Toggle | ArrowButton:
        """Create, mount and return the checkbox or button for a choice."""
        opens_dialog = self._choices[label].opens
        control = (
            ArrowButton(label, partial(self._open, label))
            if opens_dialog
            else Toggle(label, False, self._changed)
        )
        self.mount(control)
        return control

    def _open(self, label: str) -> None:
        way, _, targets = self._choices[label]
        self._follow(way.action or self._action.name, targets, way.options)

    def _choices_for(self, plan: Plan) -> dict[str, HazardChoice]:
        """Return, by label, the choices for getting past a plan's hazards, with those that override one
        last.
        """
        found: dict[str, HazardChoice] = {}
        for hazard, targets in hazard_groups(plan.targets, plan.hazards):
            # Saying that the executor is gone and overriding that hazard are the same decision.
            asks_about_executor = any(way.options == _EXECUTOR_GONE for way in hazard.ways)
            ways = hazard.ways if asks_about_executor else ways_forward(hazard)
            for way in (each for each in ways if each.is_command):
                opens = self._targets_to_open(way, targets)
                label = _label(way, opens)
                earlier = found[label].targets if label in found else ()
                found[label] = HazardChoice(way, list(dict.fromkeys((*earlier, *targets))), opens)
        return dict(sorted(found.items(), key=lambda entry: "allow" in entry[1].way.options))

    def _targets_to_open(self, way: WayForward, skipped: Sequence[str]) -> Sequence[str]:
        """Return the targets of the new dialog that choosing `way` opens; empty if it only changes this
        plan.
        """
        if way.action or way.targets:
            return way.targets or skipped[:1]
        is_whole_request = self._request.named and list(self._request.targets) == skipped
        return skipped if needs_named_target(way) and not is_whole_request else ()


def _label(way: WayForward, opens: Sequence[str]) -> str:
    """Return the label of a choice for getting past a hazard: when it is safe, then what choosing it does."""
    if way.options == _EXECUTOR_GONE:
        return _EXECUTOR_GONE_LABEL
    does = [
        _WHAT_AN_OPTION_DOES[name].format(_option_text(value))
        for name, value in way.options.items()
        if name in _WHAT_AN_OPTION_DOES
    ]
    if opens:
        does.insert(
            0, f"{way.action.split()[-1] if way.action else 'open'} {listed_briefly(list(opens), 24)}"
        )
    return safe(sentence(way.condition).removesuffix(".") + (f": {', '.join(does)}" if does else ""))


def _option_text(value: OptionValue) -> str:
    return listed(value, 3) if isinstance(value, tuple) else str(value)
