"""Confident errors: places where a confident prediction and the labels disagree."""
