# Build from the repository root:  docker build -f runtime/Dockerfile -t hivelet .
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS wheel
COPY requirements/build.txt /src/
RUN python -m venv /build && /build/bin/pip install --quiet --no-cache-dir --require-hashes -r /src/build.txt
COPY pyproject.toml README.md LICENSE /src/
COPY operator /src/operator
COPY runtime/hivelet /src/runtime/hivelet
RUN cd /src && /build/bin/hatchling build --target wheel --directory /dist

FROM ${BASE_IMAGE}
ENV PATH=/opt/hivelet/bin:$PATH PYTHONUNBUFFERED=1
COPY requirements/runtime.txt requirements/uv.txt /opt/requirements/
# A read-only root cannot cache bytecode, so it is compiled here: the standard library by compileall, the rest by uv.
RUN python -m compileall -q -x '/(tests?|site-packages)/' "$(python -c 'import os; print(os.path.dirname(os.__file__))')" \
 && python -m venv /opt/hivelet \
 && pip install --quiet --no-cache-dir --target /tmp/uv --require-hashes -r /opt/requirements/uv.txt \
 && /tmp/uv/bin/uv pip install --quiet --no-cache --python /opt/hivelet --compile-bytecode --require-hashes -r /opt/requirements/runtime.txt \
 && rm -rf /tmp/uv \
 && echo 'hivelet:x:65532:65532::/tmp:/usr/sbin/nologin' >> /etc/passwd \
 && echo 'hivelet:x:65532:' >> /etc/group
COPY runtime/add_libstdcxx.py /opt/
RUN python -c 'import ctypes; ctypes.CDLL("libstdc++.so.6")' 2>/dev/null \
 || { RATTLER_CACHE_DIR=/tmp/rattler python /opt/add_libstdcxx.py && rm -rf /tmp/rattler; } \
 && python -c 'import cel_expr_python.cel'
COPY runtime/add_programs.py /opt/
RUN RATTLER_CACHE_DIR=/tmp/rattler python /opt/add_programs.py && rm -rf /tmp/rattler && npx --version && git --version
ENV HIVELET_EMBEDDER_FOLDER=/opt/embedder
COPY runtime/hivelet/gateway/features/embeddings/minilm.py /opt/
RUN HF_HOME=/tmp/hub python /opt/minilm.py && rm -rf /tmp/hub /opt/embedder/.cache && chmod -R a+rX /opt/embedder
COPY --from=wheel /dist /opt/dist
RUN pip install --quiet --no-cache-dir --no-deps /opt/dist/*.whl
# These let the image run under a user id that /etc/passwd lacks, as on OpenShift.
ENV USER=hivelet HOME=/tmp
USER 65532:65532
ENTRYPOINT ["hivelet"]
