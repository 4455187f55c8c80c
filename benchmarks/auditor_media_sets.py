"""The auditor benchmark's texts and images. Each has one model; a seed splits the rows in half."""

from benchmarks import bccd, esnli, snips, synimg
from tests.simulations.splits import MediaSet

MEDIA_SETS = {
    "SynImg": MediaSet(lambda _: synimg.examined(), (500 / 12_000,), synimg.MIN_OVERLAP),
    "e-SNLI": MediaSet(esnli.examined, (50 / 9842, 0.1)),
    "Snips": MediaSet(snips.examined, (0.05,)),  # The paper has no K for it.
    "BCCD": MediaSet(bccd.examined, (1000 / 8654,)),
}
