"""make real-model MODEL=openai/NAME BASE_URL=http://127.0.0.1:8081/v1"""

import os

import pytest

from tests.support.cli import hivelet
from tests.support.manifests import profile, swarm, write


@pytest.mark.timeout(600)
async def test_a_plain_goal_goes_through_planner_builder_and_zombie(tmp_path):
    parameters = {"temperature": 0, "max_tokens": 400}
    # With its low score the model is asked for a sequence at once, and not after three graphs that it cannot write.
    model = {"name": os.environ["MODEL"], "parameters": parameters}
    real = profile(os.environ["BASE_URL"], model=model, capabilities={"planning": 0.1})
    path = write(tmp_path, swarm(tools=["read_file", "write_file"]), real)
    done = await hivelet("run", path, "--goal", "What is the capital of France?", "--json", "--yes")
    assert (done.status, done.run["error"]) == (0, None)
    assert {task["agent"] for task in done.run["tasks"]} == {"team/orchestrator", "team/planner", "team/zombie"}
    assert "Paris" in done.run["result"]
