"""Networks, sampling and the `Segmenter` that joins them."""
