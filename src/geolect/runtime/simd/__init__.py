"""Lanes: sixteen numbers that a kernel handles at once, in the processor's vector registers.

Numba vectorises long loops by itself, but a post's loops are so short that setting them up would
take most of the time. Lanes hold float32, int32 or truth values. They take Python's operators,
`min` and `max`, with each other or with a number, and LLVM compiles them for any processor.
Only floats divide.

`lanes` has the functions on them, `rows` some loops made of those, and `codegen` their types.
"""
