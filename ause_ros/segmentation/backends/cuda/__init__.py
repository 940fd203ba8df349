"""The tuned backend for a GPU. All but the capture of a graph also runs on a CPU, where it is tested."""
