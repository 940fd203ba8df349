"""Other people's networks as model files."""
