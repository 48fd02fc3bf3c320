"""Opens the screen for each route. Screens are imported when first opened, to keep the start quick."""

from collections.abc import Callable, Sequence
from functools import partial

from textual.screen import Screen

from dbos_tui.api import Database
from dbos_tui.config.connection import ConnectionChoice
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.filters import Filter, parse_filter
from dbos_tui.model.repairs import REPAIR_ACTIONS, run_id
from dbos_tui.model.results import Outcome, Result
from dbos_tui.tui import routes
from dbos_tui.tui.kit.shell import Route, Shell
from dbos_tui.tui.runtime.session import Preferences, Session
from dbos_tui.tui.views import action_lookup
from dbos_tui.tui.views.main import MainScreen
from dbos_tui.tui.views.screen import FullScreen


class Router:
    """Owns the current session and main screen, and carries out navigation requests."""

    main: MainScreen

    def __init__(
        self,
        shell: Shell,
        preferences: Preferences,
        first: tuple[Filter, str | None],
        fixed_clock: Callable[[], int] | None,
    ) -> None:
        """Store the settings. `first` is the filter and the workflow ID that the first connection opens
        on.
        """
        self.session: Session | None = None
        self._shell, self._preferences = shell, preferences
        self._first, self._fixed_clock = first, fixed_clock

    def connect(self, connection: ConnectionChoice, db: Database | None = None) -> None:
        """Close any current session, and open the main screen on this connection."""
        (query, workflow_id), self._first = self._first, (Filter(), None)
        if self.session:
            self.main.trail.clear()
        self.disconnect()
        self._return_to(self._shell.screen_stack[0])
        self.session = Session(connection, self._preferences, self._shell, db, self._fixed_clock)
        self.main = MainScreen(self.session, query)
        self._shell.open(self.main)
        if connection.warning:
            self.session.warn(connection.warning)
        if workflow_id is not None:
            self.follow(routes.ShowWorkflow(workflow_id))

    def disconnect(self) -> None:
        if self.session:
            self.session.close()

    def _switch_profile(self, name: str) -> None:
        if self.session and self.session.workflows_to_start:
            self._shell.warn("a repair still has workflows to start; open it with H, and stop it first")
        else:
            self.connect(self._preferences.connection_of(name))

    def choose_profile(self) -> None:
        from dbos_tui.tui.dialogs.profiles import ProfilePicker

        self._shell.open(ProfilePicker(self._shell, self._preferences))

    def follow(self, route: Route) -> None:
        """Carry out a navigation request. An InspectorError is shown as a warning."""
        try:
            match route:
                case routes.SwitchProfile(name):
                    self._switch_profile(name)
                case routes.SetScope(scope):
                    self.main.session.scope = scope
                    self.main.scope_changed()
                    self._shell.redraw()
                case routes.ShowPane(name, row, returns):
                    self._show_pane(name, row, returns=returns)
                case routes.ListWorkflows(query, ids):
                    if isinstance(query, str):
                        saved = self._preferences.config.filters
                        query = parse_filter(query, saved) if ids is None else Filter(query, ())
                    self.main.leave_by_link("workflows", replaces_list=True)
                    self._show_list(query, ids)
                case routes.ToggleColumn(name):
                    self._show_column(name)
                case routes.PlanRemedy(remedy, named):
                    self.follow(action_lookup.remedy_route(self.main.session, remedy, named=named))
                case routes.PlanAction(action) if self.main.session.why_closed:
                    self._shell.warn(f"cannot {action.verb}: {self.main.session.why_closed}")
                case routes.ActionFinished(name, results):
                    self._show_outcome(name, results)
                case _:
                    if (
                        screen := self._view_for(route)
                        or self._action_view_for(route)
                        or self._dialog_for(route)
                    ):
                        self._shell.open(screen)
        except InspectorError as error:
            self._shell.warn(str(error))

    def _show_pane(self, name: str, row: str | None, *, returns: bool) -> None:
        if returns:
            self.main.leave_by_link(name, replaces_list=False)
        else:
            self.main.trail.clear()
        self._return_to(self.main)
        self.main.show_pane(name, row)

    def _show_list(self, query: Filter, ids: Sequence[str] | None = None) -> None:
        self._return_to(self.main)
        self.main.workflows.show_listing(query, ids)
        self.main.show_pane("workflows")

    def _apply_filter(self, query: Filter) -> None:
        """List what a typed filter matches. Typed in the list itself, it is no step in the breadcrumbs."""
        if self._shell.screen is self.main and self.main.pane is self.main.workflows:
            self._show_list(query)
        else:
            self.follow(routes.ListWorkflows(query))

    def _show_column(self, name: str) -> None:
        if self.main.pane is self.main.workflows:
            self._return_to(self.main)
        self._show_pane("workflows", None, returns=True)
        self.main.workflows.toggle_column(name)

    def _view_for(self, route: Route) -> Screen[None] | None:
        """Return a new full screen for the route, or None if it needs a dialog or its screen is already
        open.
        """
        session, current = self.main.session, self._shell.screen
        match route:
            case routes.ShowWorkflow(workflow_id, tab):
                from dbos_tui.tui.views.workflow.screen import WorkflowScreen

                if not (tab and isinstance(current, WorkflowScreen) and current.workflow_id == workflow_id):
                    return WorkflowScreen(session, workflow_id, tab)
                current.view.details.choose(tab)
            case routes.ReplayWorkflow(workflow_id):
                from dbos_tui.tui.views.workflow.screen import WorkflowScreen

                return WorkflowScreen(session, workflow_id, replays=True)
            case routes.ShowTrace(workflow_id):
                from dbos_tui.tui.views.trace import TraceScreen

                return TraceScreen(session, workflow_id)
            case routes.ShowSlowest():
                from dbos_tui.tui.views.slowest import SlowestScreen

                return SlowestScreen(session, route)
            case routes.ShowDiff(left, right):
                from dbos_tui.tui.views.diff import DiffScreen

                return DiffScreen(session, left, right)
            case routes.ShowValue(title, stored, file_stem):
                from dbos_tui.tui.views.value import ValueScreen

                return ValueScreen(session, title, stored, file_stem)
            case routes.Open.STORAGE:
                from dbos_tui.tui.views.storage import StorageScreen

                return None if isinstance(current, StorageScreen) else StorageScreen(session)
        return None

    def _action_view_for(self, route: Route) -> Screen[None] | None:
        """Return a new full screen about actions that were taken, or None if the route is not for one."""
        session = self.main.session
        match route:
            case routes.ShowRepair(number):
                from dbos_tui.tui.views.repair import RepairScreen

                if session.repairs[number].applies and session.repairs[number].is_starting:
                    self.main.workflows.marks.clear()
                return RepairScreen(session, session.repairs[number])
            case routes.ShowResults(name, results, here):
                from dbos_tui.tui.views.results import ResultsScreen

                return ResultsScreen(session, name, results, here=here)
            case routes.Open.LOG:
                from dbos_tui.tui.views.log import LogScreen

                return None if isinstance(self._shell.screen, LogScreen) else LogScreen(session)
        return None

    def _dialog_for(self, route: Route) -> Screen[None] | None:
        """Return a new dialog for the route, or None if it has none."""
        from dbos_tui.tui.dialogs import action, copying, filtering, help, palette, prompt, saving, scope
        from dbos_tui.tui.kit.picker import Choice, Picker

        session, current, listing = self.main.session, self._shell.screen, self.main.workflows
        match route:
            case routes.PlanAction():
                return action.ActionDialog(session, route.action, route.request, route.preface)
            case routes.ChooseAction(acts):
                choices = [Choice(a.action.title, a.action.help, partial(self.follow, a)) for a in acts]
                return Picker("Which one?", choices)
            case routes.AskText(title, answered):
                return prompt.Prompt(title, answered)
            case routes.AskExport(workflow_id):
                return saving.export_dialog(session, workflow_id)
            case routes.AskSave():
                return saving.text_dialog(session, route)
            case routes.Open.FILTER:
                text = listing.shown.text if listing.group is None else ""
                return filtering.FilterDialog(session, "Filter workflows", text, self._apply_filter)
            case routes.AskFilter(title, text, chosen):
                return filtering.FilterDialog(session, title, text, chosen)
            case routes.Open.SCOPES:
                return scope.ScopePicker(session)
            case routes.Open.COPIES if isinstance(current, FullScreen):
                return copying.copy_picker(current)
            case routes.Open.PALETTE if isinstance(current, FullScreen):
                return palette.palette(current)
            case routes.Open.HELP if isinstance(current, FullScreen):
                return help.HelpDialog(current)
        return None

    def _show_outcome(self, action: str, results: Sequence[Result]) -> None:
        """Refresh after an action. Show a notification for a single success, and otherwise the results
        screen.
        """
        self.main.session.refresh()
        if len(results) > 1:
            self.main.workflows.marks.clear()
        if len(results) != 1 or (only := results[0]).outcome is not Outcome.DONE:
            self.follow(routes.ShowResults(action, results))
            return
        if action in REPAIR_ACTIONS:  # "done" would say nothing of how the work ends
            self.follow(routes.ShowWorkflow(run_id(only), None if only.new_workflow_id else "Why"))
            self._shell.say(f"Started: {action} {only.target}")
            return
        if only.new_workflow_id:
            self.follow(routes.ShowWorkflow(only.new_workflow_id))
        elif action == "workflow send":  # this tab also says when the message has been read
            self.follow(routes.ShowWorkflow(only.target, "Data"))
        self._shell.say(f"Done: {action} {only.target}" + (f" ({only.reason})" if only.reason else ""))

    def _return_to(self, screen: Screen[object] | Screen[None]) -> None:
        """Close screens until this one is on top."""
        while self._shell.screen is not screen:
            self._shell.pop_screen()
