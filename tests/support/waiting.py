import time


def wait_until(condition, timeout=30, interval=0.05, message=None):
    """Call `condition` until it returns something true, and return that. `message` may be a function."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            detail = message() if callable(message) else message
            raise AssertionError(f"Still {result!r} after {timeout} s: {detail or condition}")
        time.sleep(interval)
    return result
