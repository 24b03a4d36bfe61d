"""Tokens that make a call safe to repeat."""

import os
import time


def new_token() -> bytes:
    """A UUID in hex that starts with the time, so that an index of them grows at one end."""
    return b"%012x%s" % (time.time_ns() // 1_000_000, os.urandom(10).hex().encode())
