"""Between a network and a batch: scaling observations, and decoding flat actions.

The disk cache sees only this folder and the shared kernels, so nothing here imports an engine. Column
positions and limits arrive as data.
"""
