"""Lets another user run this Python, even if it lives under a closed folder such as /root."""

import shlex
import shutil
import stat
import sys
import sysconfig
from pathlib import Path

import airflow_queue_trigger


def python_for_everyone(folder):
    """Write a `python` script in `folder`, beside copies of whatever other users cannot reach."""
    prefix = _reachable(Path(sys.base_prefix), folder / "prefix", "site-packages", "test", "share", "include")
    packages = _reachable(Path(sysconfig.get_path("purelib")), folder / "packages")
    source = _reachable(Path(airflow_queue_trigger.__file__).parent, folder / "source" / "airflow_queue_trigger")
    command = [
        "env",
        f"PYTHONHOME={prefix}",
        f"PYTHONPATH={packages}:{source.parent}",
        f"LD_LIBRARY_PATH={prefix}/lib",
        f"{prefix}/bin/python{sysconfig.get_python_version()}",
    ]
    script = folder / "python"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o755)
    return script


def _reachable(original, copy, *ignored):
    original = original.resolve()
    if all(step.stat().st_mode & stat.S_IXOTH for step in (original, *original.parents)):
        return original
    return shutil.copytree(original, copy, symlinks=True, ignore=shutil.ignore_patterns(*ignored))
