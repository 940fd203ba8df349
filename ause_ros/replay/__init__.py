"""Evaluation without ROS: every scan of some sources, the same way every time."""
