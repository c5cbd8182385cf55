"""What every engine shares: compiling, SIMD, the table of arrays, and the loops over envs.

A step is two native calls on each thread, and nothing in a kernel allocates. An env's scalars share a record,
which costs one pointer in place of fifteen.
"""

PLAIN_LOOPS = True
