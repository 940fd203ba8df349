"""Scans, class sets, projection and the formats that hold them. No torch, no rclpy."""
