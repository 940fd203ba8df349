"""The files of a bag, whole or cut short, as serialised messages. One module for each container."""
