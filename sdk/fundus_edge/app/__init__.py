"""The phone app: the station's page, the portable graphs and a wasm runtime, as a static site."""
