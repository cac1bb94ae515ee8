# `--target cpu` or `--target gpu`. CUDA's libraries come as wheels and the driver from the host.
FROM python:3.11-slim-bookworm AS base
RUN useradd --uid 1000 --create-home hamw && install -d -o hamw -m 700 /data /cache
ENV PATH=/opt/hamw/bin:$PATH HAMW_HOST=0.0.0.0 HAMW_DATA_DIR=/data HAMW_CACHE_DIR=/cache
EXPOSE 8000
# The first start on a GPU builds TensorRT engines, which takes minutes.
HEALTHCHECK --interval=15s --start-period=30m CMD ["python", "-m", "service.healthcheck"]
ENTRYPOINT ["hamw"]
CMD ["serve"]

FROM base AS cpu
RUN --mount=target=/source /source/docker/install cpu /opt/hamw
USER hamw

FROM base AS gpu
RUN --mount=target=/source /source/docker/install gpu /opt/hamw
ENV HAMW_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER hamw
