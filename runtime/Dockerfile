# Build from the repository root:  docker build -f runtime/Dockerfile -t hivelet .
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS tools
COPY requirements/build.txt requirements/uv.txt /src/
RUN python -m venv /build \
 && /build/bin/pip install --quiet --no-cache-dir --require-hashes -r /src/build.txt -r /src/uv.txt

FROM tools AS wheel
COPY pyproject.toml README.md LICENSE /src/
COPY operator /src/operator
COPY runtime/hivelet /src/runtime/hivelet
RUN cd /src && /build/bin/hatchling build --target wheel --directory /dist

# The image gets only this stage's /opt, so it has none of what is removed here.
FROM tools AS dependencies
ENV PATH=/opt/hivelet/bin:$PATH PYTHONDONTWRITEBYTECODE=1
COPY requirements/runtime.txt /src/
RUN python -m venv /opt/hivelet \
 && /build/bin/uv pip install --quiet --no-cache --python /opt/hivelet --require-hashes -r /src/runtime.txt
COPY runtime/hivelet/gateway/features/embeddings/minilm.py /src/
RUN HIVELET_EMBEDDER_FOLDER=/opt/embedder HF_HOME=/tmp/hub python /src/minilm.py \
 && rm -rf /opt/embedder/.cache && chmod -R a+rX /opt/embedder
COPY runtime/add_programs.py /src/
RUN RATTLER_CACHE_DIR=/tmp/rattler /build/bin/python /src/add_programs.py && rm -rf /tmp/rattler
COPY runtime/trim_packages.py /src/
# The libraries that wheels bring in `NAME.libs` were rewritten after linking, and `strip` can corrupt those.
RUN python /src/trim_packages.py \
 && find /opt -type f \( -name '*.so' -o -name '*.so.*' -o -path '/opt/programs/*' -perm -u+x \) -size +100k \
      -not -path '*.libs/*' -exec /build/tools/bin/strip --strip-unneeded {} +

FROM ${BASE_IMAGE}
ENV PATH=/opt/hivelet/bin:$PATH PYTHONUNBUFFERED=1 HIVELET_EMBEDDER_FOLDER=/opt/embedder
COPY --from=dependencies /opt /opt
# Some wheels need libstdc++, which a base without apt may lack. Node.js brings one.
RUN { python -B -c 'import ctypes; ctypes.CDLL("libstdc++.so.6")' 2>/dev/null \
      || ln -s /opt/programs/lib/libstdc++.so.6 /usr/lib/; } \
 && npx --version && git --version \
 && echo 'hivelet:x:65532:65532::/tmp:/usr/sbin/nologin' >> /etc/passwd \
 && echo 'hivelet:x:65532:' >> /etc/group
COPY --from=wheel /dist /opt/dist
COPY runtime/compile_imports.py /opt/
RUN uv pip install --quiet --no-cache --python /opt/hivelet --no-deps /opt/dist/*.whl \
 && HOME=/tmp/home python /opt/compile_imports.py && rm -rf /tmp/home
# These let the image run under a user id that /etc/passwd lacks, as on OpenShift.
ENV USER=hivelet HOME=/tmp
USER 65532:65532
ENTRYPOINT ["hivelet"]
