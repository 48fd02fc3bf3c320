"""`--code`: judges a resume by replaying the workflows, in place of the guess from other runs' step names."""

from collections.abc import Mapping
from dataclasses import replace

from dbos_tui.actions.declaration import ActionParam, Request
from dbos_tui.actions.draft import option_text
from dbos_tui.db.connection import Connection
from dbos_tui.diagnosis.hazards.rerun_facts import RerunFacts
from dbos_tui.model.errors import UsageError
from dbos_tui.model.version_fit import Replay, VersionFit

# Only the command line has these: MCP must never run code, and a dialog would run a half-typed name.
CODE = ActionParam(
    "code", "", "replay each on this code, and skip those that diverge", metavar="TARGET", for_agents=False
)
PYTHON = ActionParam("python", "", "the Python that runs --code", metavar="PATH", for_agents=False)


def with_fit_to_code(
    db: Connection, request: Request, facts: Mapping[str, RerunFacts]
) -> dict[str, RerunFacts]:
    """Return the facts, with whether each workflow's kept steps match a replay against `--code`.

    Without that option they are unchanged.
    """
    target, python = option_text(request, CODE.name), option_text(request, PYTHON.name)
    if python and not target:
        raise UsageError("--python needs --code, the code to run")
    if not target:
        return dict(facts)
    from dbos_tui.replay.code import find_code
    from dbos_tui.replay.process import RunnerProcess
    from dbos_tui.replay.replaying import replay_kept_steps

    workflows = [each.rerun.workflow for each in facts.values()]
    kept = {each: own.rerun.point.restart.cut for each, own in facts.items()}
    judged = dict(facts)
    with RunnerProcess(find_code(target, python)) as runner:
        for result in replay_kept_steps(db, workflows, kept, runner):
            own, verdict = facts[result.workflow_id], Replay(result.verdict)
            if verdict is Replay.UNKNOWN and own.fit and own.fit.replay is Replay.DIVERGES:
                continue  # a replay that cannot tell does not clear what the other runs show
            reason = f"{result.reason}, at {result.location}" if result.location else result.reason
            judged[result.workflow_id] = replace(own, fit=VersionFit(verdict, reason_from_code=reason))
    return judged
