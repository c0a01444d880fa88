"""All that a device runs. Importing it turns off the telemetry of every library that Fundus Edge uses."""

import os

# Each library reads its switch once, as it loads, so these come before any other import.
# Processes that this one starts inherit them.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1",  # onnxruntime's Privacy.md: no device id, no queue of events, no uploader
    HF_HUB_DISABLE_TELEMETRY="1",  # huggingface_hub describes the caller's tools in each request
    HF_XET_TELEMETRY_ENABLED="0",  # its downloader reports on each transfer
)
