"""Pure operators on batched tensors: no I/O, no state, any device."""
