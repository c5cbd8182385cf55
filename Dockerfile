FROM python:3.11-slim

# Compiled kernels are cached per type of CPU. Built for a generic one, they load on any host of the
# image's architecture, and a batch of one has little use for wider vectors.
# UVICORN_HOST tells the app that it listens on every address when a launcher runs plain uvicorn.
ENV NUMBA_CPU_NAME=generic \
    NUMBA_CACHE_DIR=/home/shopkeeper/kernels \
    PORT=8000 \
    UVICORN_HOST=0.0.0.0

COPY . /tmp/source
# OpenEnv's launchers look in /app/env for openenv.yaml and for server.app:app.
# A Hugging Face Space runs its container as user 1000.
RUN pip install --no-cache-dir /tmp/source \
    && install -D -m 644 /tmp/source/openenv.yaml /app/env/openenv.yaml \
    && ln -s "$(python -c 'import fashionsim.server as s; print(s.__path__[0])')" /app/env/server \
    && rm -r /tmp/source \
    && useradd --create-home --uid 1000 shopkeeper

USER shopkeeper
WORKDIR /home/shopkeeper
RUN python -m fashionsim.server.warm

EXPOSE 8000
HEALTHCHECK CMD python -c "import os, urllib.request as r; r.urlopen('http://127.0.0.1:%s/health' % os.environ['PORT'])"
CMD ["fashionsim", "serve", "--host", "0.0.0.0"]
