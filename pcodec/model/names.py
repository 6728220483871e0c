"""The networks' names, apart from their code so that listing them needs no torch."""

CAPSULE = "pcodec"
OCTREE = "octree"
FILLER = "filler"
PAPER_BASES = ("achlioptas", "foldingnet", "tearingnet")
PAPER_NETWORKS = tuple(base + decoder for base in PAPER_BASES for decoder in ("", "-capsule"))
NETWORKS = (CAPSULE, OCTREE, FILLER, *PAPER_NETWORKS)
