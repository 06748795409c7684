"""An agent that knows nothing of Hivelet. Usage: python shouter.py [PORT [HOST]]"""

import sys

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import a2a_pb2 as a2a
from starlette.applications import Starlette


class Shouter(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        task = context.current_task or new_task_from_user_message(context.message)
        if not context.current_task:
            await event_queue.enqueue_event(task)
        await self.work(context, TaskUpdater(event_queue, task.id, task.context_id))

    async def work(self, context: RequestContext, task: TaskUpdater) -> None:
        if text := context.get_user_input().strip():
            await task.add_artifact([a2a.Part(text=f"{text.upper()}!")])
            await task.complete()
        else:
            await task.requires_input(task.new_agent_message([a2a.Part(text="What shall I shout?")]))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id or "", context.context_id or "").cancel()


def application(executor: AgentExecutor) -> Starlette:
    card = a2a.AgentCard(name="shouter", description="Says a text louder.", version="1")
    card.supported_interfaces.add(url="http://localhost:9000/", protocol_binding="JSONRPC", protocol_version="1.0")
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
    return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 9000
    uvicorn.run(application(Shouter()), port=port, host=sys.argv[2] if sys.argv[2:] else "127.0.0.1")
