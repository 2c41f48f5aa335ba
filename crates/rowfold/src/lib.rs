//! Fast, reproducible sparse matrix products on GPUs and CPUs
