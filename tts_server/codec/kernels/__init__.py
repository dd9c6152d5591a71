"""The decoder's work between its matrix products: in plain torch, and as kernels compiled for a CPU or a GPU."""
