"""Runs the text of a CUDA kernel on the CPU, all threads in step, and watches each access to memory."""
