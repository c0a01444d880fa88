"""Published methods and users' own: members built from shared parts, fused, and distilled on export."""
