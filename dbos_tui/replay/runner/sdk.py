"""Disconnects the user's DBOS SDK from its databases and from Conductor, before their code loads."""

import functools
import importlib
import importlib.metadata
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from . import guards
from .scratch import ScratchDatabase

OLDEST_RELEASE = (2, 14)
# The private names that a replay calls or replaces. Without any one of them, it refuses to start.
_REQUIRED = {
    "_dbos": "DBOS._launch decorate_step run_step run_step_async _get_or_create_dbos_registry",
    "_context": "get_local_dbos_context",
    "_event_loop": "BackgroundEventLoop.set_main_loop",
    "_outcome": "Pending.wrap",
    "_serialization": "deserialize_value deserialize_exception",
    "_utils": "GlobalParams",
    "_sys_db": " ".join(
        f"SystemDatabase.{name}"
        for name in (
            "create",
            "reset_system_database",
            "check_operation_execution",
            "_check_operation_execution_txn",
            "_record_operation_result_txn",
            "check_workflow_result",
            "record_get_result",
            "get_workflow_status",
            "update_workflow_outcome",
        )
    ),
}
_REQUIRED_FIELDS = ("_launched", "_sys_db_field", "_executor_field", "_background_event_loop", "_serializer")
_RECOVERY_FUNCTIONS = ("execute_dequeued_workflow", "execute_workflow_by_id")
_RECOVERY_PARAMETERS = {"dbos", "status", "owner_xid", "workflow_id", "is_recovery", "is_dequeue"}
# Only these settings are kept, so one that a later release adds cannot reach the outside either.
_KEPT_SETTINGS = ("name", "serializer", "enable_patching", "application_version")
_KEPT_ARGUMENTS = ("fastapi", "flask", "serializer")
_NO_DATABASE = "sqlite:///:memory:"


class UnsupportedSdk(Exception):
    """The installed SDK is missing, or lacks something that a replay relies on."""


class DisconnectedSdk:
    """The user's SDK with its databases replaced. `on_launch` is called in place of `DBOS.launch()`."""

    def __init__(self, on_launch: Callable[[], NoReturn]) -> None:
        self.modules = _checked_modules()
        self._recovery = _recovery_function()
        self._package = importlib.import_module("dbos")
        self._system_database = self.modules["_sys_db"].SystemDatabase
        self._create_database = self._system_database.create
        self._config: dict[str, Any] = {}
        self._package.DBOS._launch = lambda _: on_launch()
        self._replace_configuration()
        self._replace_databases()
        self._replace_steps()
        self._replace_awaited_children()

    def prepare(self) -> None:
        """Make the SDK ready to run workflow bodies, without the threads that a launch starts."""
        self.has_configuration = self.modules["_dbos"]._dbos_global_instance is not None
        self.dbos = self._package.DBOS(config={"name": "replay", "enable_patching": True})
        self.scratch = ScratchDatabase(self._create_database, self.dbos._serializer)
        self.dbos._sys_db_field, self.dbos._launched = self.scratch.sdk_view, True
        self.dbos._notification_listener_polling_interval_sec = 1.0
        self.dbos._app_db_field = _UnboundApplicationDatabase()
        self.application_name = self._config["name"] if self.has_configuration else None
        self.modules["_utils"].GlobalParams.app_name = self.application_name
        if self._config.get("suspend_mode"):
            self.scratch.sdk_view.suspend = _UnsupportedFeature("suspend mode")
        if self._config.get("external_stores"):
            self.dbos._external_storage_field = _UnsupportedFeature("external storage")

    def recover(self, workflow_id: str) -> None:
        """Start a workflow of the scratch database the way that the SDK's own recovery does."""
        known = {"dbos": self.dbos, "workflow_id": workflow_id, "owner_xid": "replay"}
        known |= {"is_recovery": True, "is_dequeue": False}
        known["status"] = self.scratch.sdk_view.get_workflow_status(workflow_id)
        self._recovery(*(known[name] for name in _required_parameters(self._recovery)))

    def _replace_configuration(self) -> None:
        init_dbos, init_client = self._package.DBOS.__init__, self._package.DBOSClient.__init__

        def init_disconnected(dbos: Any, *, config: Any, **arguments: Any) -> None:
            if not getattr(dbos, "_initialized", False):
                self._config = dict(config)
            kept = {name: config[name] for name in _KEPT_SETTINGS if name in config}
            kept |= {"system_database_url": _NO_DATABASE, "log_level": "ERROR"}
            init_dbos(dbos, config=kept, **_kept(arguments))

        def init_disconnected_client(client: Any, *_: Any, **arguments: Any) -> None:
            init_client(client, system_database_url=_NO_DATABASE, **_kept(arguments))

        self._package.DBOS.__init__ = init_disconnected
        self._package.DBOSClient.__init__ = init_disconnected_client

    def _replace_databases(self) -> None:
        def create_scratch(*_: Any, serializer: Any = None, **__: Any) -> Any:
            return ScratchDatabase(self._create_database, serializer).sdk_view

        self._system_database.create = staticmethod(create_scratch)
        _disable(self._system_database, "reset_system_database")
        _disable(self._package.DBOS, "migrate")
        _disable(self._package, "run_dbos_database_migrations")
        _disable(_optional_module("cli.migration"), "run_dbos_database_migrations")
        for datasource in _datasource_classes():
            for name in ("migrate", "run_migrations", "verify_migrations"):
                _disable(datasource, name)

    def _replace_steps(self) -> None:
        """Take the body out of every step and transaction, so that none can run by any route."""
        module = self.modules["_dbos"]
        for name in {"decorate_step", "decorate_transaction"} & vars(module).keys():
            setattr(module, name, _decorating_stubs(getattr(module, name)))
        for name in ("run_step", "run_step_async"):
            setattr(module, name, _passing_stub(getattr(module, name)))
        for datasource in _datasource_classes():
            for name in {"run_tx_step", "run_tx_step_async"} & vars(datasource).keys():
                setattr(datasource, name, _passing_stub(getattr(datasource, name)))

    def _replace_awaited_children(self) -> None:
        """Make a directly awaited child workflow run an empty function. SDK 2.14 runs it even if it is
        recorded.
        """
        pending = self.modules["_outcome"].Pending
        wrap = pending.wrap
        pending.wrap = lambda _, *args, **kwargs: wrap(pending(_nothing_async), *args, **kwargs)


class _UnboundApplicationDatabase:
    """A stand-in for the application database, whose sessions connect to nothing.

    `DBOS.transaction` opens a session before it looks for its recorded result.
    """

    def sessionmaker(self) -> Any:
        return importlib.import_module("sqlalchemy.orm").Session()


class _UnsupportedFeature:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, _: str) -> NoReturn:
        guards.on_unsupported(f"it uses {self._name}, which a replay cannot follow")


def _checked_modules() -> dict[str, Any]:
    try:
        release = importlib.metadata.version("dbos")
    except importlib.metadata.PackageNotFoundError:
        raise UnsupportedSdk("does not have the dbos package") from None
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < OLDEST_RELEASE:
        raise UnsupportedSdk(f"has dbos {release}, which is too old")
    modules = {name: _optional_module(name) for name in _REQUIRED}
    missing = [
        f"{module}.{path}"
        for module, paths in _REQUIRED.items()
        for path in paths.split()
        if functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), modules[module])
        is None
    ]
    if not missing:
        fields = modules["_dbos"].DBOS.__init__.__code__.co_names
        missing = [f"DBOS.{name}" for name in _REQUIRED_FIELDS if name not in fields]
    if not missing and _recovery_function() is None:
        missing = [f"_core.{_RECOVERY_FUNCTIONS[0]}"]
    if missing:
        raise UnsupportedSdk(f"has dbos {release}, which lacks {missing[0]}")
    return modules


def _optional_module(name: str) -> Any:
    try:
        return importlib.import_module(f"dbos.{name}")
    except ModuleNotFoundError as error:
        if error.name != f"dbos.{name}":
            raise
        return None


def _recovery_function() -> Any:
    found = filter(None, (getattr(_optional_module("_core"), name, None) for name in _RECOVERY_FUNCTIONS))
    return next((each for each in found if set(_required_parameters(each)) <= _RECOVERY_PARAMETERS), None)


@functools.cache
def _required_parameters(function: Any) -> list[str]:
    return [
        name for name, each in inspect.signature(function).parameters.items() if each.default is each.empty
    ]


def _datasource_classes() -> Iterator[Any]:
    for name in ("_datasource", "_datasource_postgres", "_datasource_sqlite"):
        if module := _optional_module(name):
            members = (each for each in vars(module).values() if inspect.isclass(each))
            yield from (each for each in members if each.__module__ == module.__name__)


def _kept(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in _KEPT_ARGUMENTS if name in arguments}


async def _nothing_async(*_: Any, **__: Any) -> None:
    return None


def _disable(owner: Any, name: str) -> None:
    """Replace a function with one that does nothing, if this release has it."""
    if owner is not None and name in vars(owner):
        is_async = inspect.iscoroutinefunction(getattr(owner, name))
        nothing = _nothing_async if is_async else lambda *_, **__: None
        setattr(owner, name, staticmethod(nothing) if inspect.isclass(owner) else nothing)


def _stub(step: Any) -> Any:
    """Return a function that looks like the step, and stops the replay if it is called."""

    def stop(*_: Any, **__: Any) -> NoReturn:
        guards.on_effect(f"calls the step {getattr(step, '__qualname__', step)} as a plain function")

    async def stop_async(*_: Any, **__: Any) -> NoReturn:
        stop()

    return functools.wraps(step)(stop_async if inspect.iscoroutinefunction(step) else stop)


def _decorating_stubs(make_decorator: Any) -> Any:
    return lambda *args, **kwargs: lambda step: make_decorator(*args, **kwargs)(_stub(step))


def _passing_stub(run: Any) -> Any:
    """Wrap an SDK function so that the step in its `func` parameter is replaced by a stub, and cannot run."""
    parameters = list(inspect.signature(run).parameters)
    if "func" not in parameters:
        raise UnsupportedSdk(f"has a dbos whose {run.__name__} has changed")
    at = parameters.index("func")

    def run_stub(*args: Any, **kwargs: Any) -> Any:
        if len(args) > at:
            return run(*args[:at], _stub(args[at]), *args[at + 1 :], **kwargs)
        return run(*args, **{**kwargs, "func": _stub(kwargs["func"])})

    return run_stub
