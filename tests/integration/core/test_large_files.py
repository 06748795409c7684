"""Files in parts, with and without a real S3 server."""

import hashlib
import json
import random
from contextlib import suppress

import boto3
import httpx
import pytest
from botocore.exceptions import ClientError

from hivelet import HiveletError, limits
from hivelet.gateway.storage.bucket import BucketConfig
from hivelet.resources.catalog import Catalog
from tests.support.backups import restored
from tests.support.manifests import agent, policy, python, swarm
from tests.support.servers.programs import free_port, from_conda_forge, server
from tests.support.waiting import until

KEYS = {"AWS_ACCESS_KEY_ID": "dummy-id", "AWS_SECRET_ACCESS_KEY": "dummy-secret"}
COPIER = agent(
    "copier",
    """
import shutil

@agent.task
async def main(ctx):
    def copy():
        for path in (ctx.files / "inputs").iterdir():
            shutil.copy(path, ctx.files / "outputs")
    await ctx.step(copy)
    note("copied")
    await gate("go")
    return "done"
""",
)


@pytest.fixture(scope="module")
async def s3_server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    for name, value in KEYS.items():
        (folder / name).write_text(f"{value}\n")
    credentials = [{"accessKey": "dummy-id", "secretKey": "dummy-secret"}]
    (folder / "s3.json").write_text(
        json.dumps({"identities": [{"name": "a", "credentials": credentials, "actions": ["Admin"]}]})
    )
    ports = [f"-{part}.port{kind}={free_port()}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
    flags = [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-dir=.",
        "-master.volumeSizeLimitMB=256",
        "-master.telemetry=false",
    ]
    flags += ["-s3", "-s3.config=s3.json", f"-s3.port={port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0"]
    async with server(folder, port, await from_conda_forge("seaweedfs") / "weed", "server", *flags, *ports):
        config = BucketConfig("files", folder, f"http://127.0.0.1:{port}")
        client = boto3.client(
            "s3", "us-east-1", endpoint_url=config.endpoint, **{name.lower(): key for name, key in KEYS.items()}
        )

        def made():
            with suppress(ClientError):
                return client.create_bucket(Bucket="files")

        await until(made, every=0.2)
        yield config, client


@pytest.fixture
def s3(s3_server):
    """Returns the settings of the bucket and a function that lists it, and empties the bucket first."""
    config, client = s3_server

    def keys():
        return [each["Key"] for each in client.list_objects_v2(Bucket="files").get("Contents", [])]

    for key in keys():
        client.delete_object(Bucket="files", Key=key)
    return config, keys


def noise(path, size):
    path.write_bytes(random.Random(size).randbytes(size))
    return path


async def digest_of(client, run, name):
    found = hashlib.sha256()
    async for chunk in client.download(run, name):
        found.update(chunk)
    return found.digest()


@pytest.mark.processes
async def test_a_large_file_goes_up_through_a_crash_and_down_and_then_expires(start, configure, s3, tmp_path):
    configure(bucket=s3[0], retention_seconds=6, archive_seconds=0)
    large = noise(tmp_path / "large", limits.FILE_BYTES + limits.PART_BYTES + 1)
    files = {
        "a b#%.bin": large,
        "medium": noise(tmp_path / "medium", 100_000).read_bytes(),
        "small": b"s",
        "empty": b"",
    }
    async with start(COPIER) as hive, hive.client() as client, httpx.AsyncClient() as http:
        run = await client.send("copier", files=files, wait=False)
        await hive.noted("copied")
        hive.worker("copier").kill()
        hive.open("go")
        await hive.result(run.id)
        run = await client.get("copier", run.id)
        assert (run.result, run.large_files) == ("done", ["a b#%.bin"])
        assert run.files == {name: files[name] for name in ("medium", "small", "empty")}
        assert await digest_of(client, run, "a b#%.bin") == hashlib.sha256(large.read_bytes()).digest()
        # Other tests share this Redis, so only this test's own keys count.
        database = hive.started.gateway.engine.database
        keys = await database.redis.keys(f"{database.prefix}:*")
        assert 0 < sum([await database.redis.memory_usage(key, samples=0) or 0 for key in keys]) < limits.MIB
        assert sum(run.id in key for key in s3[1]()) == 10

        url = f"{hive.started.url}/files/default/copier/{run.id}/small"
        assert (await http.get(url)).status_code == 401
        with pytest.raises(HiveletError, match="Did you mean `small`"):
            await digest_of(client, run, "smal")
        await until(lambda: not any(run.id in key for key in s3[1]()), every=0.2)

        # The upload is still there, and goes with its namespace.
        assert s3[1]()
        await hive.started.gateway.publisher.publish(Catalog(namespace="default", tenant=""))
        await until(lambda: not s3[1](), every=0.2)


async def test_a_large_file_passes_between_zombies(start, configure, s3):
    configure(bucket=s3[0])
    write = "import os\nopen('outputs/big', 'wb').write(os.urandom(40_000_000))"
    read = "import os\nprint(os.path.getsize('inputs/a/big'))"
    async with start(swarm()) as hive:
        run = await hive.run("team", plan=[python("a", write), python("b", read, dependsOn=["a"])])
        assert run.result["stdout"] == "40000000\n"


async def test_a_bucket_that_refuses_is_named_and_starts_no_run(start, configure, s3, tmp_path):
    for name in KEYS:
        (tmp_path / name).write_text("dummy-wrong")
    configure(bucket=BucketConfig("files", tmp_path, s3[0].endpoint))
    async with start(COPIER) as hive, hive.client() as client:
        with pytest.raises(HiveletError, match="Unavailable: The bucket") as raised:
            await client.send("copier", files={"a": bytes(100_000)})
        assert "dummy" not in str(raised.value)
        assert await hive.runs.unfinished() == []


async def test_without_a_bucket_files_of_several_parts_work_up_to_the_limit(start, tmp_path):
    async with start(COPIER) as hive, hive.client() as client:
        hive.open("go")
        files = {"even": noise(tmp_path / "even", 2 * limits.PART_BYTES), "twice": bytes(2 * limits.PART_BYTES + 1)}
        run = await client.send("copier", files=files)
        assert run.files == {"even": files["even"].read_bytes(), "twice": files["twice"]}
        with (tmp_path / "over").open("wb") as over:
            over.truncate(limits.FILE_BYTES + 1)
        for path, said in ((tmp_path / "over", "TooLarge: .* may have 32 MiB"), (tmp_path / "none", "No such file")):
            with pytest.raises(HiveletError, match=said):
                await client.send("copier", files={"a": path})


async def test_a_repeated_id_gives_the_same_run_only_for_the_same_upload(start, tmp_path):
    async with start(COPIER) as hive, hive.client() as client:
        hive.open("go")

        async def sent(content):
            (path := tmp_path / "report").write_bytes(content)
            return await client.send("copier", files={"report": path}, id="mine")

        first, again, changed = await sent(b"May"), await sent(b"May"), await sent(b"June")
        assert (first.files, changed.files) == ({"report": b"May"}, {"report": b"June"})
        assert (again.id, hive.notes()) == (first.id, ["copied", "copied"])


async def test_an_upload_counts_for_the_namespaces_rate(start, tmp_path):
    async with start(COPIER, policy(limits={"runsPerMinute": 1})) as hive, hive.client() as client:
        with pytest.raises(HiveletError, match="RateLimited"):
            await client.send("copier", files=dict.fromkeys("ab", noise(tmp_path / "a", 1)))
        assert len(await hive.started.gateway.engine.database.redis.keys("*files:upload-*")) == 1


@pytest.mark.parametrize("into_a_bucket", [True, False])
async def test_a_backup_holds_the_buckets_parts(start, configure, s3, tmp_path, into_a_bucket):
    configure(bucket=s3[0])
    content = noise(tmp_path / "noise", limits.PART_BYTES + 100_000).read_bytes()
    async with start(COPIER) as hive:
        hive.open("go")
        id = (await hive.run("copier", files={"big": content})).id
        saved = [frame async for frame in hive.started.gateway.administration.backup("default")]
        await hive.started.gateway.engine.files.clear("default")
    configure(bucket=s3[0] if into_a_bucket else None)
    async with start(COPIER) as hive:
        await restored(hive.started.gateway, saved)
        hive.runs = await hive.started.runs("default")
        assert await hive.files(id) == {"big": content}
        assert sum(id in key for key in s3[1]()) == 2 * into_a_bucket
