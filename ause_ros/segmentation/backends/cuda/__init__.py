"""The tuned path for a GPU. All of it but the CUDA graph also runs on a CPU, where it is tested."""
