"""Making model files: by training, or from a published checkpoint."""
