"""Training and export: where the runtime, `fundus_training` and `fundus_converters` meet."""
