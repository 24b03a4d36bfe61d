"""Write the .env file of random secrets that compose.yaml needs, unless there is one."""

import base64
import secrets
import sys
from pathlib import Path

path = Path(__file__).with_name(".env")
if path.exists():
    sys.exit(f"{path} exists already, and was left alone: the stored data depends on its secrets.")

names = ["ADMIN_PASSWORD", "POSTGRES_PASSWORD", "REDIS_PASSWORD", "API_SECRET_KEY"]
values = {name: secrets.token_hex(16) for name in names}
values["JWT_SECRET"] = secrets.token_hex(64)
values["FERNET_KEY"] = base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()
path.touch(mode=0o600)
path.write_text("".join(f"{name}={value}\n" for name, value in values.items()))
print(f"Wrote {path}. Log in as admin, with its ADMIN_PASSWORD.")
