"""The Airflow side: hook, operators, sensors, triggers and system DAGs."""
