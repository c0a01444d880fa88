"""A recipe file's members, trained from the shared parts and fused into a teacher."""
