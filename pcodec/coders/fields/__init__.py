"""The fields of the lossy modes: known signals by a wavelet transform, and all else as exact labels."""
