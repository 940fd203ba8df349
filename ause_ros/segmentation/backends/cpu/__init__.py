"""The tuned backend for a CPU: vector kernels for the features, the convolutions and the sampling."""
