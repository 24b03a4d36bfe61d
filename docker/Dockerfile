# Build from the repository's root: docker build --file docker/Dockerfile .
ARG AIRFLOW_VERSION=3.4.1
FROM apache/airflow:${AIRFLOW_VERSION}

COPY --chown=airflow:root . /tmp/source
# Naming Airflow's version keeps pip from replacing the image's own.
RUN pip install --no-cache-dir "apache-airflow==${AIRFLOW_VERSION}" /tmp/source
