# SeaweedFS from conda-forge, as the tests' S3 server.
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE}
RUN python -m pip install --quiet --no-cache-dir --target /tmp/tools py-rattler \
 && PYTHONPATH=/tmp/tools RATTLER_CACHE_DIR=/tmp/tools/cache python -c 'import asyncio, rattler; \
found = asyncio.run(rattler.solve(["conda-forge"], ["seaweedfs"], virtual_packages=rattler.VirtualPackage.detect())); \
asyncio.run(rattler.install(found, "/opt/s3", show_progress=False))' && rm -rf /tmp/tools
