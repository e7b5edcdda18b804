"""Tunes one layer, and then calls it at two lengths."""

import numpy as np
import temper

table = temper.tune("dense 8x768 3072x768 3072 then gelu", budget="5s")
weights = {"w": np.full((3072, 768), 1 / 256, np.float32), "bias": np.full(3072, 0.5, np.float32)}
plan = temper.Plan("dense {1..64}x768 3072x768 3072 then gelu", table, weights=weights)
for rows in (8, 50):
    y = plan(np.full((rows, 768), 0.5, np.float32))
    print(y.shape, y[-1, -1])
