"""Pairing predictions with labels and scoring them, live or offline."""
