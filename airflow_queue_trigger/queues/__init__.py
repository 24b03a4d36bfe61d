"""What users call: queues, workers, triggers, review, SLAs and housekeeping."""
