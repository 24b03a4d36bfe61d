"""The demo, and the private Airflow that it shares with the tests and benchmarks."""
