"""An app on the Copilot SDK with Tierkeep's memory and guard: sdk_app.py AGENT PROMPT."""

import asyncio
import os
import sys

from copilot import CopilotClient
from copilot.session import PermissionHandler
from copilot.session_events import AssistantMessageData, SessionEvent, SessionIdleData

import tierkeep


async def main(agent: str, prompt: str) -> None:
    options = tierkeep.session_options(agent)
    if url := os.environ.get("COPILOT_PROVIDER_BASE_URL"):  # Use a model of your own.
        options |= {
            "provider": {"type": "openai", "base_url": url},
            "model": os.environ["COPILOT_MODEL"],
        }
    events: asyncio.Queue[SessionEvent] = asyncio.Queue()
    async with CopilotClient() as client:
        approve = PermissionHandler.approve_all  # The hooks still deny what the rules forbid.
        session = await client.create_session(on_permission_request=approve, **options)
        session.on(events.put_nowait)
        await session.send(prompt)
        while not isinstance(data := (await events.get()).data, SessionIdleData):
            if isinstance(data, AssistantMessageData) and data.content:
                print(data.content)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:3]))
