"""The Python kernel on its own."""

import io

from hivelet.sdk.runtime.log_capture import OUTPUT_BUFFER
from hivelet.swarm.sandbox import kernel


async def test_nothing_that_a_slow_kernel_prints_as_it_starts_reaches_the_first_call(tmp_path, monkeypatch):
    late = "import os, time; time.sleep(1); os.write(1, b'banner'); os.write(2, b'warning')"
    monkeypatch.setattr(kernel, "_OPTIONS", (*kernel._OPTIONS, f"--IPKernelApp.exec_lines={late}"))
    started, logging = kernel.Kernel(), OUTPUT_BUFFER.set(io.StringIO())
    try:
        result, _ = await started.run(tmp_path, "print('time' in dir())", None, None)
    finally:
        started.stop()
        OUTPUT_BUFFER.reset(logging)
    assert result == {"stdout": "True\n", "stderr": "", "exitCode": 0}
