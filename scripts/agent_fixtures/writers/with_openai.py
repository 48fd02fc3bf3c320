from agents import Agent, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel
from agents.testing.model import ModelStep, assistant_message, function_call
from agents.usage import Usage
from dbos import DBOS
from dbos_openai_agents import DBOSRunner
from story import SCRIPTS, act_out

set_tracing_disabled(True)


def steps_for(prompt):
    for number, line in enumerate(SCRIPTS[prompt]):
        output = [assistant_message(line.text)] * bool(line.text)
        output += [function_call(*call, call_id=f"call_{number}_{at}") for at, call in enumerate(line.calls)]
        used, made = line.tokens
        yield ModelStep(output=output, usage=Usage(requests=1, input_tokens=used, output_tokens=made))
    yield ConnectionError("the model is overloaded")


async def ask(prompt, history, tools):
    replayed = 2 if DBOS.workflow_id.endswith("fork") else 0
    model = ScriptedModel(list(steps_for(prompt))[replayed:])
    agent = Agent(name="support", model=model, tools=list(map(function_tool, tools)))
    result = await DBOSRunner.run(agent, [*(history or ()), {"role": "user", "content": prompt}])
    return result.final_output, result.to_input_list()


act_out("openai", ask)
