#!/bin/sh
# Runs the tests on the oldest Airflow and Postgres that we support, or on the newest Python and Postgres.
# Usage: test-versions.sh oldest|newest [pytest arguments]
set -eu
which=$1
shift
tools=$PWD/.tools/$which
venv=.venv-$which

case $which in
    oldest)
        programs="python=3.11 postgresql=14"
        # Airflow 3.2.0 breaks on later releases of its dependencies. The two exceptions are ours alone.
        packages="--exclude-newer 2026-04-15 apache-airflow==3.2.0"
        packages="$packages --exclude-newer-package python-calamine=false --exclude-newer-package types-webencodings=false"
        ;;
    newest)
        programs="python=3.14 postgresql=18"
        packages="--constraint requirements/dev.txt"
        ;;
esac

if [ ! -d "$tools" ]; then
    command -v micromamba >/dev/null || { echo "Install micromamba first: it fetches $programs." >&2; exit 1; }
    # shellcheck disable=SC2086
    micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge $programs
fi
[ -d "$venv" ] || "$UV" venv --quiet --python "$tools/bin/python" "$venv"
# shellcheck disable=SC2086
"$UV" pip install --quiet --compile-bytecode --python "$venv" --group test --group bench --editable '.[demo]' $packages

echo "$("$venv/bin/python" -V), $("$tools/bin/postgres" -V), $("$UV" pip freeze --quiet --python "$venv" | grep '^apache-airflow==')"
AIRFLOW_QUEUES_POSTGRES_BIN=$tools/bin exec "$venv/bin/pytest" "$@"
