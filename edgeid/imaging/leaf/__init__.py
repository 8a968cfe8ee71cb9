"""Finds a leaf on its ground, and gives views of its blade.

`paper` sorts a thumbnail into paper and things, `spots` ranks the things, `contrast` maps one of
them against the paper, `trace` outlines it, `stalk` takes its stalk off, and `view` draws the
blade. `find` runs these steps. Before a leaf is measured, `shadow` and `touching` take off what is
no part of it.

Unless a module says otherwise, its thresholds were set by hand when the finder was written, and no
measurement of any single one is on record. `benchmarks.leaves` measures them together. Stored
models depend on the outlines that they give, so a different value needs a new option.
"""
