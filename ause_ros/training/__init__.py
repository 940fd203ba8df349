"""Training and fine-tuning of model files."""
