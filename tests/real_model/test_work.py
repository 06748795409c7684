"""make real-model MODEL=openai/NAME BASE_URL=http://127.0.0.1:8081/v1 K=picture, or K=sandbox"""

import os

import pytest

from tests.support.cli import hivelet
from tests.support.documents import png
from tests.support.manifests import agent, profile, write

pytestmark = pytest.mark.timeout(900)


def real_model():
    parameters = {"temperature": 0, "max_tokens": 400}
    return profile(os.environ["BASE_URL"], model={"name": os.environ["MODEL"], "parameters": parameters})


async def test_a_model_that_sees_reads_a_total_from_a_picture(tmp_path):
    (scan := tmp_path / "scan.png").write_bytes(png("Total: 1284.50 EUR"))
    path = write(tmp_path, agent("reader"), real_model())
    done = await hivelet("run", path, "--goal", "What is the total?", "--file", scan, "--json")
    print(done.run["result"], done.run["usage"])
    assert "1284.50" in done.run["result"].replace(",", "")


async def test_a_model_that_calls_tools_uses_the_sandbox(tmp_path):
    amounts = [number * 37 % 1_013 for number in range(500)]
    (sales := tmp_path / "sales.csv").write_text("\n".join(["amount", *map(str, amounts)]))
    instructions = "Answer by running Python with the csv module, and print the result. Never guess a number."
    path = write(tmp_path, agent("analyst", instructions=instructions, sandbox={}, tools=["run_python"]), real_model())
    goal = "What is the sum of the column `amount`?"
    done = await hivelet("run", path, "--goal", goal, "--file", sales, "--json", "--yes")
    print(done.run["result"], done.run["usage"], [task["agent"] for task in done.run["tasks"]])
    assert "analyst/zombie" in {task["agent"] for task in done.run["tasks"]}
    assert str(sum(amounts)) in done.run["result"].replace(",", "")
