"""The nodes and the player: the only place that imports rclpy."""
