# SeaweedFS from conda-forge, as the tests' S3 server. runtime/add_programs.py gives the reason for os._exit.
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE}
RUN python -m pip install --quiet --no-cache-dir --target /tmp/tools py-rattler \
 && PYTHONPATH=/tmp/tools RATTLER_CACHE_DIR=/tmp/tools/cache python -c 'import asyncio, os, rattler; \
found = asyncio.run(rattler.solve(["conda-forge"], ["seaweedfs"], virtual_packages=rattler.VirtualPackage.detect())); \
asyncio.run(rattler.install(found, "/opt/s3", show_progress=False)); os._exit(0)' && rm -rf /tmp/tools
