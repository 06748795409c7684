"""make real-model MODEL=openai/NAME BASE_URL=http://127.0.0.1:8081/v1 K=picture, or K=sandbox"""

import os

import pytest

from tests.support.cli import hivelet
from tests.support.documents import png
from tests.support.manifests import agent, profile, write

pytestmark = pytest.mark.timeout(900)
AMOUNTS = [number * 37 % 1_013 for number in range(500)]


def real_model(**spec):
    parameters = {"temperature": 0, "max_tokens": 400}
    return profile(os.environ["BASE_URL"], model={"name": os.environ["MODEL"], "parameters": parameters}, **spec)


async def test_a_model_that_sees_reads_a_total_from_a_picture(tmp_path):
    (scan := tmp_path / "scan.png").write_bytes(png("Total: 1284.50 EUR"))
    path = write(tmp_path, agent("reader"), real_model())
    done = await hivelet("run", path, "--goal", "What is the total?", "--file", scan, "--json")
    print(done.run["result"], done.run["usage"])
    assert "1284.50" in done.run["result"].replace(",", "")


async def answer(folder, goal, real, **spec):
    (sales := folder / "sales.csv").write_text("".join(f"{each}\n" for each in ["amount", *AMOUNTS]))
    path = write(folder, agent("analyst", sandbox={}, **spec), real)
    done = await hivelet("run", path, "--goal", goal, "--file", sales, "--json", "--yes")
    print(done.run["result"], done.run["usage"])
    assert "analyst/zombie" in {task["agent"] for task in done.run["tasks"]}
    return done.run["result"].replace(",", "")


async def test_a_model_that_calls_tools_uses_the_sandboxs_shell(tmp_path):
    goal = "Run a shell command to count the lines of the file."
    assert "501" in await answer(tmp_path, goal, real_model(), tools=["run_shell"])


async def test_a_model_that_is_weak_at_code_uses_the_sandboxs_kernel(tmp_path):
    """A small model cannot quote a program in JSON. With a gap in `codeGeneration`, it writes the program as text."""
    weak, needs = real_model(capabilities={"codeGeneration": 0.4}), {"requires": {"codeGeneration": 0.6}}
    goal = "What is the sum of the column `amount`? Use csv.DictReader."
    assert str(sum(AMOUNTS)) in await answer(tmp_path, goal, weak, tools=["run_python"], model=needs)
