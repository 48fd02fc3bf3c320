from dbos_google_adk import DBOSPlugin
from google.adk.agents import LlmAgent
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types
from story import act_out, line_for


class Fake(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        contents = llm_request.contents
        at = max(at for at, each in enumerate(contents) if each.role == "user" and each.parts[0].text)
        line = line_for(contents[at].parts[0].text, sum(each.role == "model" for each in contents[at:]))
        parts = [types.Part(text=line.text)] * bool(line.text)
        parts += [types.Part.from_function_call(name=name, args=arguments) for name, arguments in line.calls]
        usage = types.GenerateContentResponseUsageMetadata(
            prompt_token_count=line.tokens[0], candidates_token_count=line.tokens[1]
        )
        yield LlmResponse(
            content=types.Content(role="model", parts=parts), usage_metadata=usage, model_version="fake"
        )


def forgive(tool, args, tool_context, error):
    return {"error": str(error)}


async def ask(prompt, history, tools):
    agent = LlmAgent(name="support", model=Fake(model="fake"), tools=tools, on_tool_error_callback=forgive)
    sessions = InMemorySessionService()
    session = await sessions.create_session(app_name="shop", user_id="u")
    for event in history or ():
        await sessions.append_event(session, event)
    runner = Runner(app_name="shop", agent=agent, session_service=sessions, plugins=[DBOSPlugin()])
    message = types.Content(role="user", parts=[types.Part(text=prompt)])
    async for _ in runner.run_async(user_id="u", session_id=session.id, new_message=message):
        pass
    events = (await sessions.get_session(app_name="shop", user_id="u", session_id=session.id)).events
    return events[-1].content.parts[0].text, events


act_out("adk", ask)
