"""Whether a workflow fits the new code: `replay` and --only-matching."""

import json
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path as File

import pytest

from dbos_tui.diagnosis.restart.version_fit import VersionRuns, judge_fit
from dbos_tui.model.version_fit import Replay, StepSequence, UnknownFitReason
from tests.reads.hazards.programs import generate, unrolled
from tests.support import GO, JAVA, PYTHON, PYTHON_RELEASES, TYPESCRIPT, LiveApp
from tests.support.operator import Operator


def path(names, id="own", **fields):
    """`_` is a step that was still running."""
    return StepSequence(id, {number: name for number, name in enumerate(names, 1) if name != "_"}, **fields)


def verdict(own, new, old=(), inputs=lambda paths: [each.workflow_id for each in paths]):
    own = own if isinstance(own, StepSequence) else path(own)
    new, old = (
        [each if isinstance(each, StepSequence) else path(each, f"{side}-{n}") for n, each in enumerate(runs)]
        for side, runs in (("new", new), ("old", old))
    )
    return judge_fit(own, VersionRuns(new), lambda: VersionRuns([own, *old]), inputs)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("own", "new", "old", "expected"),
    [
        ("ab", ["abc"], [], "matches"),
        ("", ["abc"], [], "matches"),
        ("a_c", ["abcd"], [], "matches"),
        ("allllll", ["allz", "alllz"], [], "matches"),
        ("ab", ["axbc"] * 3, [], "diverges"),
        ("ab", ["bac"] * 3, [], "diverges"),
        ("ab", ["ac"] * 3, ["abc"], "diverges"),
        ("", [], [], "unknown"),
        ("abc", ["ab"] * 9, [], "unknown"),
        ("ab", ["axb"], [], "unknown"),  # one against one is a coin's toss
        ("ab", ["ac"] * 50, ["ac"], "unknown"),  # the old code has that branch too
        ("alll", ["allz"] * 9, [], "unknown"),  # the new code may loop exactly twice
        ("allz", ["alllz"] * 9, [], "unknown"),
        (["a", "b"], [["a", "DBOS.patch-new", "x"]] * 50, ["ab"] * 50, "unknown"),
        (path("ab", failed=frozenset({1})), ["ac"] * 50, [], "unknown"),
        (path("ab", is_concurrent=True), ["ba"] * 9, [], "unknown"),
        (path("ab", is_cut=True), ["abc"], [], "unknown"),
    ],
)
def test_step_sequences_are_judged_as_matching_diverging_or_unknown(own, new, old, expected):
    assert verdict(own, new, old).replay == expected


@pytest.mark.quick
def test_runs_that_share_an_input_that_the_old_ones_lack_prove_nothing():
    def inputs(paths):
        return [{"id": each.workflow_id, "gift": each.workflow_id == "own"} for each in paths]

    assert verdict("agc", ["ac"] * 5, inputs=inputs).doubt is UnknownFitReason.MAY_BE_BRANCH


def simulated(program, seed, chance=None):
    """With `chance`, it stops somewhere, perhaps with some of its parallel steps still running."""
    groups = unrolled(program, seed)
    if chance:
        *groups, last = groups[: chance.randint(1, len(groups))]
        groups.append([name if len(last) == 1 or chance.random() < 0.6 else "_" for name in last])
    names = [name for group in groups for name in group]
    return path(names, seed, is_concurrent=any(len(group) > 1 for group in groups))


def judged(seed, change, new_runs):
    """The verdicts on eight workflows, each with whether its replay would succeed."""
    chance, program = random.Random(seed), generate(seed)
    changed = change(program, chance)
    stranded = [simulated(program, f"{seed}-own-{n}", chance) for n in range(8)]
    old = VersionRuns([*stranded, *(simulated(program, f"{seed}-old-{n}") for n in range(40))])
    new = VersionRuns([simulated(changed, f"{seed}-new-{n}") for n in range(new_runs)])
    for own in stranded:
        fit = judge_fit(own, new, lambda old=old: old, lambda paths: [each.workflow_id for each in paths])
        yield fit.replay, own.steps.items() <= simulated(changed, own.workflow_id).steps.items()


@pytest.mark.quick
def test_unchanged_programs_never_diverge():
    found = Counter(
        replay
        for seed in range(400)
        for replay, _ in judged(seed, lambda program, _: program, [1, 3, 10, 40][seed % 4])
    )
    assert found[Replay.DIVERGES] == 0
    assert found[Replay.MATCHES] > 0.75 * found.total()


@pytest.mark.quick
def test_changed_programs_are_judged_as_their_replay_would_go():
    def change(program, chance):
        place = chance.randrange(len(program))
        return [
            *program[:place],
            "added",
            *program[place + isinstance(program[place], str) * chance.randrange(2) :],
        ]

    found = Counter(each for seed in range(300) for each in judged(seed, change, 30))
    assert found[Replay.DIVERGES, True] == found[Replay.MATCHES, False] == 0
    assert found[Replay.DIVERGES, False] > 2 * found[Replay.UNKNOWN, False]


def deploy(database, version, programs, start=(), stop=None, awaits=()):
    order = {"url": database.url, "effects": str(database.folder / "effects"), "version": version}
    order |= {"programs": programs, "start": start, "stop": stop or {}, "await": awaits}
    script = File(__file__).with_name("deployed.py")
    subprocess.run([sys.executable, script], input=json.dumps(order), text=True, check=True, timeout=200)


def rescue(cli, database, *options):
    words = ("workflow", "resume", "--filter", "is:active version:v1", "--app-version", "v2")
    return cli("--db", database.url, *words, "--executor-gone", "--json", *options)


def replays(ran):
    return {each["target"]: each.get("replay") for each in ran.json["results"]}


def test_a_real_replay_agrees_with_each_verdict(empty, cli):
    database = empty(PYTHON, "postgres")
    unchanged = {f"generated{seed}": generate(seed) for seed in (2, 4, 9)}
    before = {**unchanged, "fulfil": ["reserve", "pack", "ship"], "rare": ["audit", "file"]}
    after = {**before, "fulfil": ["reserve", "screen", "pack", "ship"]}
    busy = [*unchanged, "fulfil"]
    stranded = {f"{name}-{n}": (name, n) for name in unchanged for n in range(3)}
    stop = {each: len(unrolled(before[name], n)) - 1 for each, (name, n) in stranded.items()}
    stranded |= {"early": ("fulfil", 0), "late": ("fulfil", 1), "rare": ("rare", 0)}
    stop |= {"early": 1, "late": 2, "rare": 1}
    history = [(f"old-{name}-{n}", name, n) for name in busy for n in range(10, 16)]
    deploy(database, "v1", before, [*history, *((each, *run) for each, run in stranded.items())], stop)
    deploy(database, "v2", after, [(f"new-{name}-{n}", name, n) for name in busy for n in range(20, 24)])

    plan = rescue(cli, database, "--dry-run")
    said = replays(plan)
    assert [each for each in said if said[each] == "diverges"] == ["late"]
    assert (said["early"], said["rare"]) == ("matches", "unknown")
    assert Counter(said.values())["matches"] > 4
    reasons = {each["target"]: each["reason"] for each in plan.json["results"]}
    assert reasons["early"] == "matches"
    assert reasons["late"].endswith("(step 2 is pack, where v2 has screen)")
    assert "inferred" in plan.json["plan"]["Replay"]
    held = {each["target"]: each["hazards"] for each in plan.json["results"] if each["outcome"] == "skipped"}
    assert held == {"late": ["diverges"]}

    careful = rescue(cli, database, "--only-matching", "--yes")
    assert (careful.status, replays(careful)) == (0, said)
    assert {each for each in said if database.workflow(each)["application_version"] == "v2"} == {
        each for each in said if said[each] == "matches"
    }
    assert rescue(cli, database, "--allow", "diverges", "--yes").status == 0
    deploy(database, "v2", after, awaits=list(said))
    assert {each: database.status(each) for each in said} == dict.fromkeys(said, "SUCCESS") | {
        "late": "ERROR"
    }
    effects = Counter((database.folder / "effects").read_text().splitlines())
    assert [effects[f"early {step}"] for step in after["fulfil"]] == [1, 1, 1, 1]

    database.execute("UPDATE workflow_status SET status = 'ERROR' WHERE workflow_uuid = 'old-fulfil-11'")
    operator = Operator(database)
    allowed = operator.does("workflow retry old-fulfil-11 --allow diverges --dry-run")
    assert allowed["plan"]["Leaves"] == "v1"
    for command in ("retry", "fork --step 3", "fork --result 2=null"):
        assert operator.hazards(f"workflow {command} old-fulfil-11") == ["diverges"], command
    for fitting in (
        "retry --step 2",
        "fork --step 2",
        "fork --result 1=null",
        "fork --step 3 --app-version v1",
    ):
        assert "diverges" not in operator.previews(f"workflow {fitting} old-fulfil-11")

    # `late` bears v2 with v1's steps, and must not vouch for the next one like it.
    database.execute("UPDATE workflow_status SET status = 'CANCELLED' WHERE workflow_uuid = 'old-fulfil-10'")
    words = ("workflow", "resume", "old-fulfil-10", "--app-version", "v2", "--only-matching", "--yes")
    left = cli("--db", database.url, *words, "--json")
    assert (replays(left), database.status("old-fulfil-10")) == ({"old-fulfil-10": "diverges"}, "CANCELLED")


@pytest.mark.parametrize(
    ("sdk", "dialect"),
    [(PYTHON_RELEASES[0], "sqlite"), (TYPESCRIPT, "postgres"), (GO, "sqlite"), (JAVA, "postgres")],
)
def test_each_language_finishes_what_matches_and_a_branch_does_not_diverge(sdk, dialect, empty, cli):
    database = empty(sdk, dialect)
    with LiveApp(sdk, database, version="v1") as old:
        old.wait_for_step(old.start("blocker", "held", id="held"), "reserve")
        old.run("checkout", "present", {"gift": True}, id="gift")
    database.execute("UPDATE workflow_status SET status = 'PENDING' WHERE workflow_uuid = 'gift'")
    with LiveApp(sdk, database, version="v2", queues={"work": {}}) as new:
        new.release()
        new.wait(new.enqueue("work", "blocker", "other"))
        for number in range(4):
            new.run("checkout", f"order-{number}", {})
        unregistered = ["--allow", "unknown-version"] * ("application_versions" not in database.tables())
        ran = rescue(cli, database, "--only-matching", *unregistered, "--yes")
        assert replays(ran) == {"held": "matches", "gift": "unknown"}
        assert (new.wait("held"), database.status("gift")) == ("SUCCESS", "PENDING")
        assert new.effects()["reserve", "held"] == 1


def test_only_matching_needs_a_version_and_other_results_have_no_replay(seeded, cli):
    resume = ("--db", seeded(PYTHON, "sqlite").url, "workflow", "resume", "cancelled-1", "--dry-run")
    refused = cli(*resume, "--only-matching")
    assert (refused.status, "needs --app-version" in refused.err) == (2, True)
    assert "replay" not in cli(*resume, "--json").json["results"][0]
