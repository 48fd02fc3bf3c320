"""Generated conversations, and values of any shape."""

import cProfile
import json
import random

import pytest

from dbos_tui import payloads
from dbos_tui.agents.conversation import WorkflowTree, conversation
from dbos_tui.agents.histories import history_in
from dbos_tui.agents.message_formats import reply_in
from dbos_tui.agents.shapes import ERROR_CHARS
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.transcript import TokenUsage, Transcript, Turn, TurnRole
from dbos_tui.model.workflow import Payloads, Step, StreamValue, Workflow
from dbos_tui.present.payloads.json_data import as_data
from dbos_tui.present.workflows.transcript import shown_turns, turn_lines
from dbos_tui.present.workflows.transcript_updates import TranscriptFollower
from dbos_tui.text.safe import width_of
from tests.agents.recorded import FOLDER, FRAMEWORKS, OUTAGES

pytestmark = pytest.mark.quick


def stored(value, slot=Slot.OUTPUT):
    return Stored.of(json.dumps(value), "portable_json", slot)


def reply(*parts):
    return stored({"content": list(parts), "finishReason": "stop", "usage": {"inputTokens": 1}})


def text(words):
    return {"type": "text", "text": words}


def run_of(name, steps, given=(), output=None, status="SUCCESS", **more):
    own = Payloads(stored(list(given), Slot.INPUT), stored(output))
    return WorkflowTree(Workflow(name, status, name, 0, 0), own, steps, **more)


def generated_chat(chance):
    """Few distinct texts, and an application that keeps all, part or none of its history."""
    window, keeps_tools, returns_it = (
        chance.choice([0, 1, 2, 99]),
        chance.random() < 0.5,
        chance.random() < 0.5,
    )
    exchanges, expected, starts, children = [], [], [], {}
    for number in range(chance.randint(1, 6)):
        prompt, answer = chance.choice(["yes", "no"]), chance.choice(["Sure?", "Done."])
        earlier = [message for exchange in (exchanges[-window:] if window else ()) for message in exchange]
        exchange, steps = [{"role": "user", "content": prompt}], []
        given = [[*earlier, *exchange]] if chance.random() < 0.5 else [prompt, earlier]
        expected.append(prompt)
        for attempt in range(chance.randint(0, 2)):
            call = {
                "type": "tool-call",
                "toolCallId": f"{number}.{attempt}",
                "toolName": "look",
                "input": "{}",
            }
            parts = [text("Wait.")] * chance.randint(0, 1) + [call]
            steps += [Step(len(steps), "ask", reply(*parts)), Step(len(steps) + 1, "look", stored(attempt))]
            exchange += [{"role": "assistant", "content": parts}] * keeps_tools
            expected += [part.get("text", "look") for part in parts]
        steps.append(Step(len(steps), "ask", reply(text(answer))))
        exchange.append({"role": "assistant", "content": answer})
        expected.append(answer)
        exchanges.append(exchange)
        starts.append(Step(number, "turn", child_id=f"turn-{number}"))
        children[number] = run_of(
            f"turn-{number}", steps, given, [*earlier, *exchange] if returns_it else None
        )
    return run_of("chat", starts, children=children), expected


def test_each_message_appears_once_even_if_it_was_said_twice():
    for seed in range(150):
        run, expected = generated_chat(random.Random(seed))
        told = [turn.text or turn.name or turn.why_missing for turn in conversation(run)]
        assert list(filter(None, told)) == expected, seed


def damaged(value, chance):
    if chance.random() < 0.06:
        return chance.choice([None, 7, -1, True, "NaN", "x", [], {}, [None], {"type": []}, 10**400])
    if isinstance(value, dict):
        return {key: damaged(item, chance) for key, item in value.items()}
    return [damaged(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    "file", [FOLDER / f"{each}.jsonl" for each in (*FRAMEWORKS, *OUTAGES)], ids=lambda file: file.stem
)
def test_a_value_of_nearly_the_right_shape_breaks_nothing(file):
    chance, recognised = random.Random(0), 0
    for _, row in map(json.loads, file.read_text(encoding="utf-8").splitlines()):
        if row.get("output"):
            value = as_data(
                payloads.decode(Stored.of(row["output"], row.get("serialization"), Slot.OUTPUT)).value
            )
            for _ in range(10):
                broken = damaged(value, chance)
                found = reply_in(broken)
                recognised += bool(found)
                for turn in [*history_in(broken), *(found.turns if found else ())]:
                    assert turn_lines(turn, 80, 3, "more")
    if file.stem in ("dbosify", "llama"):  # these runs call no model
        assert recognised == 0
    else:
        assert recognised > 50


@pytest.mark.parametrize("given", [["ticket-42"], ["Two words", "and two more"], [17]])
def test_an_input_that_may_be_anything_is_not_called_a_prompt(given):
    first, _ = conversation(run_of("w", [Step(0, "ask", reply(text("Hi")))], given))
    assert (first.role, first.text, first.why_missing) == (TurnRole.USER, "", "the prompt is not stored")


@pytest.mark.parametrize("width", [40, 80, 120])
def test_a_long_turn_folds_and_stays_text(width):
    turn = Turn(TurnRole.ASSISTANT, "\x1b[2J漢字 word\n" * 40)
    folded, whole = turn_lines(turn, width, 3, "more"), turn_lines(turn, width, None, "more")
    assert [line.text.text == "… more" for line in folded] == [False, False, False, True]
    assert len(whole) >= 40
    assert all(line.text.text.isprintable() and width_of(line.text.text) < width for line in whole)


def test_following_prints_each_piece_once_as_it_arrives():
    def moment(chunks, steps=(), status="PENDING"):
        values = [StreamValue("reply", at, stored(chunk, Slot.STREAM)) for at, chunk in enumerate(chunks)]
        run = run_of("w", steps, status=status, stream_values=values)
        return follower.new_text(
            Transcript(run.workflow, tuple(conversation(run)), 0, TokenUsage(), TokenUsage())
        )

    follower, look = TranscriptFollower(full=False), Step(0, "look", stored(1))
    assert moment([], [look]).split() == ["✓", "step", "look", "→", "1"]
    assert moment(["Hel"], [look]).endswith("reply: Hel")
    assert moment(["Hel"], [look]) == ""
    assert moment(["Hel", {"type": "text-delta", "delta": "lo"}], [look]) == "lo"
    steps = [look, Step(1, "ask", reply(text("Hello there")))]
    assert moment(["Hel", "lo", " there"], steps, "SUCCESS") == " there\n\nSUCCESS\n"


def forecasts(cities, *, returns_history=False):
    """The steps began in the reverse order of their calls."""
    calls = [
        {"type": "tool-call", "toolCallId": f"c{at}", "toolName": "forecast", "input": {"city": city}}
        for at, city in enumerate(cities)
    ]
    answers = [
        {**call, "type": "tool-result", "output": {"type": "text", "value": f"in {call['input']['city']}"}}
        for call in calls
    ]
    steps = [Step(at, "forecast", stored(f"in {city}")) for at, city in enumerate(cities[::-1], 1)]
    history = [{"role": "assistant", "content": calls}, {"role": "tool", "content": answers}]
    run = run_of("w", [Step(0, "ask", reply(*calls)), *steps], output=history if returns_history else None)
    return conversation(run)[1:]


def test_parallel_calls_of_one_tool_are_certain_only_by_their_ids():
    def calls(*cities, **more):
        return [(each.result, each.step.function_id, each.inferred) for each in forecasts(cities, **more)[1:]]

    assert calls("Paris", "Rome") == [("in Rome", 1, True), ("in Paris", 2, True)]
    assert calls("Paris", "Rome", returns_history=True) == [("in Paris", 2, False), ("in Rome", 1, False)]
    assert calls("Rome", "Rome") == [("in Rome", 1, False), ("in Rome", 2, False)]


def test_a_reply_that_only_calls_tools_has_no_line_but_keeps_its_tokens():
    lines = [turn_lines(turn, 120, 3, "")[0] for turn in shown_turns(forecasts(["Paris", "Rome"]))]
    assert [(line.speaker.text, line.figures) for line in lines] == [
        ("✓ tool*", "1 → 0 tokens"),
        ("✓ tool*", ""),
    ]


def test_pydantic_ais_structured_answer_is_a_reply():
    part = {"part_kind": "tool-call", "tool_name": "final_result", "args": '{"temp": 3}', "tool_call_id": "c"}
    [turn] = reply_in({"kind": "response", "parts": [part]}).turns
    assert (turn.role, turn.text) == (TurnRole.ASSISTANT, '{"temp": 3}')


@pytest.mark.parametrize("source", ["step", "tool"])
def test_a_long_error_is_masked_before_it_is_shortened(source):
    for padding in range(ERROR_CHARS - 70, ERROR_CHARS):
        message = f"{'.' * padding} postgres://app:zqzqzqzqzqzq@db/shop {'.' * 100}"
        step = Step(0, "look", error=stored({"name": "Down", "message": message}, Slot.ERROR))
        if source == "tool":
            call = {"type": "tool-call", "toolCallId": "1", "toolName": "look", "input": "{}"}
            failure = {"type": "tool-result", "toolCallId": "1", "result": [message], "isError": True}
            step = Step(0, "ask", reply(call, failure))
        [error] = [turn.error for turn in conversation(run_of("chat", [step])) if turn.error]
        assert error.endswith("…")
        assert ":z" not in error


def calls_made_by(function):
    """Return how many function calls it takes, which unlike its time is the same on every run."""
    profile = cProfile.Profile()
    profile.runcall(function)
    return sum(entry.callcount for entry in profile.getstats())


def long_chat(exchanges, message):
    steps, streamed = [], []
    for number in range(exchanges):
        steps.append(Step(2 * number, "DBOS.recv", stored(message(number))))
        steps.append(Step(2 * number + 1, "ask", reply(text(f"answer {number}."))))
        chunks = (f"answer {number}.", {"type": "finish"})
        streamed += (StreamValue("out", 2 * number + n, stored(each)) for n, each in enumerate(chunks))
    return run_of("chat", steps, stream_values=streamed)


def with_last_exchange(number):
    said = [("user", f"question {number - 1}"), ("assistant", f"answer {number - 1}.")] * bool(number)
    return [{"role": role, "content": words} for role, words in (*said, ("user", f"question {number}"))]


@pytest.mark.parametrize("message", [lambda number: f"question {number}", with_last_exchange])
def test_the_work_grows_in_step_with_the_turns(message):
    short, long = long_chat(100, message), long_chat(400, message)
    said = [turn.text for turn in conversation(short) if turn.text]
    assert said == [each for n in range(100) for each in (f"question {n}", f"answer {n}.")]
    assert calls_made_by(lambda: conversation(long)) < 4.3 * calls_made_by(lambda: conversation(short))
