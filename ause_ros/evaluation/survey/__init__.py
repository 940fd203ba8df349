"""A drive without labels: its timeline, episodes of drift, unknown objects and scans to label."""
