FROM python:3.11.13-slim-bookworm AS base

FROM base AS build
WORKDIR /source
COPY pyproject.toml requirements.lock ./
# The libraries come first, so that a change of code reuses their layer.
RUN pip install --no-cache-dir --constraint requirements.lock uv \
    && python -m venv --without-pip /opt/backtrail \
    && uv pip install --no-cache --compile-bytecode --python /opt/backtrail --constraint requirements.lock \
        --requirement pyproject.toml --extra tracing
COPY . .
RUN uv pip install --no-cache --compile-bytecode --python /opt/backtrail --no-deps .

FROM base
RUN useradd --uid 10001 --user-group --create-home backtrail \
    && install --directory --owner backtrail --group backtrail --mode 700 /data
COPY --from=build /opt/backtrail /opt/backtrail
ENV PATH=/opt/backtrail/bin:$PATH BACKTRAIL_DATA_DIR=/data PYTHONUNBUFFERED=1 MALLOC_ARENA_MAX=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000 4317
ENTRYPOINT ["backtrail"]
CMD ["serve", "--host", "0.0.0.0"]
