"""Speed, as ratios from one run. `python -m benchmarks --help` lists the suites."""
