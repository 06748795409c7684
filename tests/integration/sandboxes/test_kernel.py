"""The Python kernel on its own."""

import io

import pytest

from hivelet import HiveletError
from hivelet.sdk.runtime.log_capture import OUTPUT_BUFFER
from hivelet.swarm.sandbox import kernel


async def first_call(folder, code):
    started, logging = kernel.Kernel(), OUTPUT_BUFFER.set(io.StringIO())
    try:
        return (await started.run(folder, code, None, None))[0]
    finally:
        started.stop()
        OUTPUT_BUFFER.reset(logging)


async def test_nothing_that_a_slow_kernel_prints_as_it_starts_reaches_the_first_call(tmp_path, monkeypatch):
    late = "import os, time; time.sleep(1); os.write(1, b'banner'); os.write(2, b'warning')"
    monkeypatch.setattr(kernel, "_OPTIONS", (*kernel._OPTIONS, f"--IPKernelApp.exec_lines={late}"))
    assert await first_call(tmp_path, "print('time' in dir())") == {"stdout": "True\n", "stderr": "", "exitCode": 0}


async def test_the_kernel_listens_on_loopback_and_has_a_key_that_only_its_user_can_read(tmp_path):
    code = """
import os, ipykernel
info = ipykernel.get_connection_info(unpack=True)
print(info["ip"], len(info["key"]) >= 32, oct(os.stat(ipykernel.get_connection_file()).st_mode & 0o777))
"""
    assert (await first_call(tmp_path, code))["stdout"] == "127.0.0.1 True 0o600\n"


@pytest.mark.parametrize("option", ["--version", "--IPKernelApp.exec_lines=import os; os._exit(1)"])
async def test_a_kernel_that_exits_before_or_after_it_listens_is_reported(tmp_path, monkeypatch, option):
    monkeypatch.setattr(kernel, "_OPTIONS", (*kernel._OPTIONS, option))
    with pytest.raises(HiveletError, match="The Python kernel does not start"):
        await first_call(tmp_path, "1")
