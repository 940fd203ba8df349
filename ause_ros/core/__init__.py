"""Clouds, scans, poses, class sets, settings and files: what every other package builds on."""
