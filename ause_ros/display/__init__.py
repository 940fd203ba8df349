"""What the nodes publish for people and viewers to see, built without ROS."""
