# In franchise's source folder: docker build -f cluster-config/Dockerfile -t franchise .
FROM python:3.12-slim
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY cluster-config /source/cluster-config
COPY models /source/models
COPY pipeline /source/pipeline
COPY workflows /source/workflows
RUN pip install --no-cache-dir -c /source/constraints.txt "/source[all]" && rm -r /source
RUN useradd --create-home --uid 1000 franchise
# Pods that mount a claim run as the user who started them, so nothing here may need this one.
USER 1000
ENV NUMBA_CACHE_DIR=/tmp/numba
CMD ["franchise", "--help"]
