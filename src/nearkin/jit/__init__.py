"""How kernels are written, compiled and cached. Nothing else knows Numba."""
