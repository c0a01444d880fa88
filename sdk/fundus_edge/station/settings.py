"""What the station shares with the phone app, which is built without a web server's libraries."""

from pathlib import Path

PAGE_FOLDER = Path(__file__).with_name("page")
SWEEP_SECONDS = 3
MAX_UPLOAD = 64 << 20
