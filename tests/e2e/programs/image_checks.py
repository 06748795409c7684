"""Uses each part of the image that its build trims. It runs in a pod, as `image_checks.py CHECK`."""

import asyncio
import io
import os
import subprocess
import sys
from pathlib import Path

os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
os.environ.update(AWS_EC2_METADATA_DISABLED="true", HF_HUB_OFFLINE="1")
AWS = {"aws_access_key_id": "dummy-id", "aws_secret_access_key": "dummy-secret"}


def output(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout.strip()


async def providers():
    import litellm

    from hivelet.gateway.features.models.prices import bundled_table
    from tests.support.providers import PROVIDERS, serving_provider

    assert "gpt-4.1" in bundled_table()
    messages = [{"role": "user", "content": "Hi"}]
    # For Ollama, LiteLLM makes a blocking request of its own, which this loop's server could not answer.
    hosted = [each for each in PROVIDERS.items() if each[0] != "ollama"]
    for name, (model, path, _) in [*hosted, ("openai", ("azure/gpt-4.1", "", None))]:
        async with serving_provider(name) as provider:
            provider.script = ["Whole.", "In pieces."]
            keys = {**AWS, "aws_region_name": "us-east-1"} if name == "bedrock" else {"api_key": "dummy-key"}
            call = {"model": model, "messages": messages, "api_base": provider.url + path, "max_tokens": 2000, **keys}
            assert (await litellm.acompletion(**call)).choices[0].message.content == "Whole.", model
            chunks = [each async for each in await litellm.acompletion(**call, stream=True)]
            assert litellm.stream_chunk_builder(chunks, messages).choices[0].message.content == "In pieces.", model
            assert litellm.token_counter(model=model, messages=messages) > 0


async def cloud_identities():
    import boto3
    from azure.identity import ClientSecretCredential
    from google.auth.transport.requests import Request
    from google.oauth2.service_account import Credentials
    from litellm.llms.vertex_ai.vertex_llm_base import VertexBase

    for service in ("sts", "sso", "sso-oidc", "bedrock-runtime", "sagemaker-runtime"):
        assert boto3.client(service, "us-east-1", **AWS).meta.service_model.operation_names
    assert all([ClientSecretCredential("tenant", "id", "dummy"), Request(), Credentials, VertexBase()])


async def documents():
    from hivelet.documents.reading import read_document
    from tests.support import documents as made

    texts = [made.pdf("Oslo"), made.docx("Oslo"), made.xlsx([["Oslo"]]), made.pptx("Oslo"), b"<html><p>Oslo</p></html>"]
    for content in texts:
        (file := Path("/tmp/document")).write_bytes(content)
        assert "Oslo" in (await read_document(file, "document")).text
    for content in (made.png("Oslo"), made.scanned_pdf("Oslo"), made.saved(made.image("Oslo"), "WEBP")):
        file.write_bytes(content)
        assert (await read_document(file, "document")).pictures


async def charts():
    from matplotlib import pyplot

    pyplot.hist([1, 2, 2], label="$x^2$")
    pyplot.legend()
    for format in ("png", "jpg", "svg", "pdf"):
        # A font of this type is cut down by fontTools, whose compiled modules the image lacks.
        with pyplot.rc_context({"pdf.fonttype": 42}):
            pyplot.savefig(saved := io.BytesIO(), format=format)
        assert len(saved.getvalue()) > 1000


async def kernel():
    from jupyter_client.manager import start_new_async_kernel

    code = """
import image_checks, numpy, matplotlib.pyplot as plt
plt.plot(numpy.linalg.inv(numpy.eye(2)))
plt.show()
image_checks.check_bytecode()
"""
    manager, client = await start_new_async_kernel(cwd="/tmp")
    shown = []
    reply = await client.execute_interactive(code, output_hook=shown.append, timeout=120)
    await manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply["content"]
    assert any("image/png" in each["content"].get("data", {}) for each in shown)


async def embedder():
    from hivelet.gateway.features.embeddings.minilm import embed

    cat, kitten, tax = embed(["A cat", "A kitten", "The tax return"])
    assert cat @ kitten > cat @ tax


async def programs():
    assert output("node", "-p", "new Intl.NumberFormat('de').format(1234.5)") == "1.234,5"
    assert all(output(each, "--version") for each in ("npm", "npx", "uv", "uvx", "pip"))
    script = "git init -q a && git -C a -c user.name=a -c user.email=a@b commit -qm One --allow-empty"
    output("sh", "-ec", f"{script}; git clone -q file:///tmp/a b", cwd="/tmp")
    assert output("git", "-C", "/tmp/b", "log", "--format=%s") == "One"
    # The helper for HTTPS loads the most libraries.
    helper = Path(output("git", "--exec-path"), "git-remote-https")
    assert "fetch" in output(helper, "origin", "https://localhost/a", input="capabilities\n\n", cwd="/tmp/b")


async def libraries():
    """Loads each stripped library."""
    found = [each for each in Path("/opt/hivelet/lib").rglob("*.so") if not each.parent.name.endswith(".libs")]
    assert len(found) > 50
    # A library that was loaded and not imported may crash an interpreter that shuts down.
    output(sys.executable, "-c", "import ctypes, os, sys; [*map(ctypes.PyDLL, sys.argv[1:])]; os._exit(0)", *found)


async def servers():
    from importlib import import_module

    for module in ("hivelet.gateway.app.cluster", "hivelet_operator.main", "hivelet_operator.admission.webhook"):
        assert import_module(module).serve
    assert import_module("hivelet.swarm.main").serve


def check_bytecode():
    """Fails if this process has had to compile much, because modules that it imported have no bytecode."""
    specs = [spec for each in list(sys.modules.values()) if (spec := getattr(each, "__dict__", {}).get("__spec__"))]
    lacking = [each for each in specs if each.cached and not os.path.exists(each.cached)]
    # The tests' own modules import jsonschema.
    own = ("tests", "image_checks", "jsonschema", "referencing")
    sizes = {each.name: os.path.getsize(each.origin) for each in lacking if not each.name.startswith(own)}
    assert sum(sizes.values()) < 100_000, f"Add these to runtime/compile_imports.py: {sizes}"


if __name__ == "__main__":
    asyncio.run(globals()[sys.argv[1]]())
    check_bytecode()
    print("Passed.")
