import functools
import json
from decimal import Decimal

from dbos import DBOS
from pydantic_ai import Agent, ToolFailed
from pydantic_ai.durable_exec.dbos import DBOSAgent, DBOSDurability
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage
from story import CarrierDown, act_out, line_for

AGENTS = {}


def answer(messages, _):
    at, prompt = [
        (at, part.content)
        for at, message in enumerate(messages)
        for part in message.parts
        if isinstance(part, UserPromptPart)
    ][-1]
    line = line_for(prompt, sum(isinstance(each, ModelResponse) for each in messages[at:]))
    parts = [ThinkingPart("They want a status.")] * (line.tokens[0] == 812) + [TextPart(line.text)] * bool(
        line.text
    )
    parts += [ToolCallPart(name, json.dumps(arguments)) for name, arguments in line.calls]
    cost = Decimal(line.tokens[0]) / 100_000
    return ModelResponse(
        parts, usage=RequestUsage(input_tokens=line.tokens[0], output_tokens=line.tokens[1], cost=cost)
    )


async def answer_in_pieces(*_):
    for piece in ("Hello! ", "How can ", "I help?"):
        yield piece


async def ignore(_, events):
    async for _ in events:
        pass


def forgiving(tool):
    @functools.wraps(tool)
    async def call(**arguments):
        try:
            return await tool(**arguments)
        except CarrierDown as error:
            raise ToolFailed(str(error)) from None

    return call


async def ask(prompt, history, _):
    result = await AGENTS["support"].run(prompt, message_history=history)
    return result.output, result.all_messages()


def extras(tools):
    tools, model = list(map(forgiving, tools)), FunctionModel(answer, model_name="fake")
    AGENTS["support"] = Agent(
        model, name="support", tools=tools, instructions="Be brief.", capabilities=[DBOSDurability()]
    )
    wrapped = DBOSAgent(Agent(model, name="wrapped", tools=tools, system_prompt="Be brief."))
    streaming = Agent(
        FunctionModel(stream_function=answer_in_pieces, model_name="fake"),
        name="streaming",
        capabilities=[DBOSDurability(event_stream_handler=ignore)],
    )

    @DBOS.workflow(name="stream")
    async def stream(prompt):
        return (await streaming.run(prompt)).output

    return {"wrapped": (wrapped.run, "Where is my order?"), "stream": (stream, "Hello")}


act_out("pydantic", ask, extras)
