#!/bin/sh
# Installs the last commit as a user would, away from the checkout, and runs the demo from each installation.
set -eu
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

install() {
    name=$1
    shift
    [ -d "$name" ] || "$UV" venv --quiet --python "$PYTHON" "$name"
    "$UV" pip install --quiet --compile-bytecode --python "$name" "$@"
}

echo "== From a wheel"
git clone --quiet "$checkout" source
"$UV" build --quiet --python "$PYTHON" --out-dir dist source
rm -rf source
wheel=$(ls dist/*.whl)
install wheel "${wheel}[demo]"
wheel/bin/airflow-queues demo --once --home wheel-demo

echo "== From a git URL"
install git "airflow-provider-queue-trigger[demo] @ git+file://$checkout"
git/bin/airflow-queues demo --once --home git-demo

# AIRFLOW_CONSTRAINTS is the file or URL that Airflow publishes for AIRFLOW_VERSION and this Python. Without it, the
# constraints are made as Airflow makes them: the newest versions that Airflow and its providers allowed at its release.
version=${AIRFLOW_VERSION:-3.2.0}
airflow="apache-airflow[celery,fab,postgres,common-messaging]==$version"
echo "== Into Airflow $version, under its constraints"
if [ -z "${AIRFLOW_CONSTRAINTS:-}" ]; then
    AIRFLOW_CONSTRAINTS=constraints.txt
    # Airflow's file covers every provider, and so pins these dependencies of ours too.
    printf '%s\n' "$airflow" orjson webencodings | "$UV" pip compile - --quiet --python "$PYTHON" \
        --exclude-newer "${AIRFLOW_RELEASED:-2026-04-15}" --output-file "$AIRFLOW_CONSTRAINTS" >/dev/null
fi
install constrained "$airflow" "$wheel" --constraint "$AIRFLOW_CONSTRAINTS"
"$UV" pip check --python constrained
AIRFLOW_HOME=$work/airflow constrained/bin/airflow providers list --output plain | grep airflow-provider-queue-trigger
echo "All three installations work."
