"""An app on the Copilot SDK with Tierkeep's memory and guard: sdk_app.py AGENT PROMPT."""

import asyncio
import sys

from copilot import CopilotClient
from copilot.session import PermissionHandler
from copilot.session_events import AssistantMessageData

import tierkeep


async def main(agent: str, prompt: str) -> None:
    async with CopilotClient() as client:
        session = await client.create_session(
            # Tierkeep's hooks still deny what the team's rules forbid.
            on_permission_request=PermissionHandler.approve_all,
            **tierkeep.session_options(agent),
        )
        answer = await session.send_and_wait(prompt, timeout=600)
        if answer and isinstance(answer.data, AssistantMessageData):
            print(answer.data.content)
        await session.disconnect()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:3]))
