"""Pages and HTTP APIs, served by Airflow's API server. Every task imports this file, so it stays empty."""
