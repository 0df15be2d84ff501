# docker build -t whyword .                                      for the CPU
# docker build -t whyword --target cuda .                        for an NVIDIA GPU
# docker build -t whyword --build-arg BAKE=xlmr-sentiment .      with the model inside, to start without a network

FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/whyword/bin:$PATH
WORKDIR /src
COPY . .
RUN python -m venv /opt/whyword && pip install .

FROM build AS build-cuda
# CUDA and cuDNN come as wheels that match ONNX Runtime. The host provides only the driver.
# This installs the project, whose pyproject.toml bounds the versions.
# hadolint ignore=DL3013
RUN pip install ".[gpu]"

FROM build AS bake
# An embedded name or a hub id. Only its bundle and its calibrator are kept, and not the download.
ARG BAKE=""
RUN mkdir /models && if [ -n "$BAKE" ]; then \
      python -c "import sys, whyword; whyword.load(sys.argv[1], device='cpu').save(sys.argv[2])" \
        "$BAKE" "/models/$BAKE" && chmod -R a+rX /models; \
    fi

FROM python:3.11-slim-bookworm AS base
RUN useradd --uid 10001 --create-home whyword && install -d -o whyword /home/whyword/.cache
COPY --from=bake /models /models
ARG BAKE=""
ENV PATH=/opt/whyword/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    BENTOML_DO_NOT_TRACK=true \
    WHYWORD_HOST=0.0.0.0 \
    WHYWORD_MODELS=${BAKE:+/models/$BAKE}
USER 10001
WORKDIR /home/whyword
EXPOSE 3000 50051
# A first start without BAKE downloads the model. The certificate, if any, is not for loopback's name.
HEALTHCHECK --interval=15s --timeout=10s --start-period=10m \
  CMD ["python", "-c", "import httpx; from os import getenv; httpx.get('http%s://127.0.0.1:%s/readyz' % ('s' * bool(getenv('WHYWORD_TLS_CERT')), getenv('WHYWORD_PORT') or 3000), verify=False, trust_env=False).raise_for_status()"]
ENTRYPOINT ["whyword"]
CMD ["serve"]

FROM base AS cuda
COPY --from=build-cuda /opt/whyword /opt/whyword
# With `cuda`, a container that was given no GPU stops and says so; `auto` would run slowly on the CPU.
ENV WHYWORD_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM base AS cpu
COPY --from=build /opt/whyword /opt/whyword
