"""`make bench`. Exits 1 if a target is missed."""

import argparse
import compileall
import re
import sys
import tempfile
from pathlib import Path

import airflow_queue_trigger
from airflow_queue_trigger.localdb import LocalPostgres

from . import files, growth, jobs, pages, peers, sla, wide
from .results import HEADER, chart, row

DOCS = Path(__file__).parents[1] / "docs"
SUITES = {
    "peers": peers.run,
    "jobs": jobs.run,
    "growth": growth.run,
    "sustained": growth.sustained,
    "files": files.run,
    "sla": sla.run,
    "pages": pages.run,
    "wide": wide.run,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench ARGS=...")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; all by default")
    parser.add_argument("--write", action="store_true", help="put the results in docs/performance.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - SUITES.keys():
        parser.error(f"there is no suite {unknown.pop()}")

    # As an installed package is. Where bytecode is never written, every task would compile it anew.
    compileall.compile_dir(Path(airflow_queue_trigger.__file__).parent, quiet=1)
    all_met = True
    for suite in arguments.suites or SUITES:
        print(f"\n{suite}\n{HEADER}", flush=True)
        results = []
        with tempfile.TemporaryDirectory() as folder, LocalPostgres(Path(folder)) as postgres:
            for result in SUITES[suite](postgres):
                print(row(result), flush=True)
                results.append(result)
        all_met &= all(result.met for result in results)
        if arguments.write:
            page = DOCS / "performance.md"
            before, after = re.split(rf"(?<=<!-- {suite} -->\n)(?:\|.*\n)*", page.read_text())
            page.write_text(before + "\n".join([HEADER, *map(row, results), after]))
            if suite == "peers":
                (DOCS / "images" / "speed.svg").write_text(chart(results))
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
