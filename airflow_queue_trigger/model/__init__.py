"""Pure rules and value types. Nothing here does I/O."""
