# docker build --target cpu -t dmsg:0.1.0-cpu .
# docker build --target gpu -t dmsg:0.1.0-gpu .

FROM python:3.14.8-slim-trixie AS base
RUN useradd --uid 10001 --user-group --create-home dmsg \
    && install -d -o dmsg -g dmsg /var/lib/dmsg /var/cache/dmsg
# The server cannot write bytecode beside its modules, and without it every start would compile them.
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
RUN python -m venv /opt/dmsg && /opt/dmsg/bin/pip install --no-cache-dir uv==0.14.1
ENV VIRTUAL_ENV=/opt/dmsg \
    PATH=/opt/dmsg/bin:$PATH \
    DMSG_HOST=0.0.0.0 \
    DMSG_ENCODER=/opt/dmsg/encoder
COPY dmsg/starter/catalog.csv /opt/dmsg/sample-catalog.csv
WORKDIR /src
COPY pyproject.toml constraints.txt ./
EXPOSE 8000
# No shell in between, so that SIGTERM reaches the server.
ENTRYPOINT ["dmsg"]
CMD ["serve"]
HEALTHCHECK --start-period=15m CMD ["python", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.getenv('DMSG_PORT', 8000))); c.request('GET', '/livez'); exit(c.getresponse().status != 200)"]

FROM base AS gpu
COPY requirements-gpu.txt ./
COPY scripts/install-gpu scripts/
RUN scripts/install-gpu /opt/dmsg
RUN --mount=type=bind,target=/src \
    uv pip install --no-deps . && HF_HOME=/tmp/hub dmsg fetch-encoder --gpu --out "$DMSG_ENCODER" && rm -rf /tmp/hub
# GKE mounts the driver and nvidia-smi under /usr/local/nvidia. Other runtimes add what the capabilities name.
ENV PATH=$PATH:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/opt/dmsg/lib/tensorrt:/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    DMSG_DEVICE=tensorrt \
    DMSG_ENGINE_CACHE=/var/cache/dmsg
WORKDIR /home/dmsg
USER 10001:10001

FROM base AS cpu
RUN uv pip install --constraints constraints.txt --requirements pyproject.toml
RUN --mount=type=bind,target=/src \
    uv pip install --no-deps . && HF_HOME=/tmp/hub dmsg fetch-encoder --out "$DMSG_ENCODER" && rm -rf /tmp/hub
WORKDIR /home/dmsg
USER 10001:10001
