"""What `export.py` uses until it moves to the sdk."""
