"""A range view that is found from the scan itself, for models that take any sensor."""
