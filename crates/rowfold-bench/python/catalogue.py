"""The generated suites: each case's recipe, with its arguments for a large and a small size."""

from collections.abc import Callable
from typing import NamedTuple

import recipes as r
from csr_file import Matrix


class Recipe(NamedTuple):
    make: Callable[..., Matrix | r.Pair]
    large: tuple[int, ...]
    small: tuple[int, ...]
    # Whether its values mean something. If not, they are replaced by random ones.
    has_values: bool = False

    def run(self, size: str, seed: int) -> Matrix | r.Pair:
        """A seed other than 0 changes the random choices, and the first argument by up to a fifth."""
        first, *rest = getattr(self, size)
        r.SEED.set(seed)
        # R-MAT's first argument is an exponent.
        factor = r.generator(first).uniform(0.8, 1.05) if seed and self.make is not r.rmat else 1
        return self.make(round(first * factor), *rest)


SUITES = {
    "main": {
        "stencil5": Recipe(r.star, (2048, 2), (700, 2)),
        "stencil7": Recipe(r.star, (160, 3), (70, 3)),
        "stencil27": Recipe(r.box, (96, 3), (40, 3)),
        "fem3": Recipe(r.mesh, (80_000, 3), (10_000, 3)),
        "amg_ap": Recipe(r.amg_ap, (150,), (72,)),
        "amg_rap": Recipe(r.amg_rap, (150,), (72,)),
        "rmat16": Recipe(r.rmat, (16, 16), (13, 16)),
        "rmat4": Recipe(r.rmat, (18, 4), (15, 4)),
        "uniform8": Recipe(r.uniform, (1_000_000, 8), (200_000, 8)),
    },
    "shapes": {
        "permuted_mesh": Recipe(r.permuted_mesh, (120_000,), (40_000,)),
        "stencil9": Recipe(r.box, (1200, 2), (400, 2)),
        "fem2": Recipe(r.mesh, (300_000, 2, 2), (50_000, 2, 2)),
        "fem6": Recipe(r.mesh, (40_000, 6, 2), (5_000, 6, 2)),
        "dense_rows": Recipe(r.dense_rows, (700,), (250,)),
        "empty_rows": Recipe(r.empty_rows, (4_000_000,), (1_000_000,)),
        "gram": Recipe(r.gram, (1_000_000, 500, 10), (200_000, 150, 8)),
        "long_over_short": Recipe(r.long_over_short, (5_000, 1_000_000), (1_000, 200_000)),
        "nearly_dense": Recipe(r.uniform, (6_000, 140), (2_000, 80)),
        "wide": Recipe(r.wide, (200_000,), (30_000,)),
        "uniform32": Recipe(r.uniform, (100_000, 32), (15_000, 32)),
        "tiny": Recipe(r.uniform, (100, 5), (100, 5)),
    },
    "sweep": {
        "uniform1": Recipe(r.uniform, (6_000_000, 1), (1_000_000, 1)),
        "uniform2": Recipe(r.uniform, (3_000_000, 2), (600_000, 2)),
        "uniform3": Recipe(r.uniform, (2_000_000, 3), (400_000, 3)),
        "uniform10": Recipe(r.uniform, (500_000, 10), (80_000, 10)),
        "uniform14": Recipe(r.uniform, (300_000, 14), (50_000, 14)),
        "uniform20": Recipe(r.uniform, (150_000, 20), (25_000, 20)),
        "uniform64": Recipe(r.uniform, (25_000, 64), (5_000, 64)),
        "uniform300": Recipe(r.rectangles, (1_200, 20_000, 400_000, 300, 300), (200, 4_000, 100_000, 300, 300)),
        "left3000": Recipe(r.rectangles, (2_000, 200_000, 200_000, 3_000, 16), (300, 50_000, 50_000, 3_000, 16)),
        "right3000": Recipe(r.rectangles, (8_000, 2_000, 300_000, 4, 3_000), (1_000, 500, 100_000, 4, 3_000)),
        "left100k": Recipe(r.rectangles, (60, 1_000_000, 1_000_000, 100_000, 6), (12, 400_000, 400_000, 100_000, 6)),
        "right100k": Recipe(r.rectangles, (300, 50, 2_000_000, 3, 100_000), (40, 12, 1_000_000, 3, 100_000)),
        "band1": Recipe(r.band, (10_000_000, 1), (2_000_000, 1)),
        "band3": Recipe(r.band, (6_000_000, 3), (1_000_000, 3)),
        "band10": Recipe(r.band, (1_500_000, 10), (200_000, 10)),
        "band20": Recipe(r.band, (500_000, 20), (70_000, 20)),
        "band64": Recipe(r.band, (70_000, 64), (10_000, 64)),
        "band300": Recipe(r.band, (4_000, 300), (1_000, 300)),
        "band3000": Recipe(r.bands, (8_000, 3_000, 14), (3_500, 3_000, 5)),
        "power_law": Recipe(r.power_law, (600_000, 20_000), (120_000, 5_000)),
        "fem4": Recipe(r.mesh, (18_000, 4), (3_000, 4)),
        "fem5": Recipe(r.mesh, (9_000, 5), (1_500, 5)),
        "fem7": Recipe(r.mesh, (18_000, 7, 2), (3_000, 7, 2)),
        "fem8": Recipe(r.mesh, (2_400, 8), (500, 8)),
        "permuted_fem": Recipe(r.permuted_mesh, (35_000, 3), (6_000, 3)),
        "dense_columns": Recipe(r.dense_columns, (500_000, 4), (80_000, 4)),
        "full_rows": Recipe(r.full_rows, (12_000, 5), (6_000, 5)),
        "mostly_empty": Recipe(r.empty_rows, (20_000_000, 1_000), (4_000_000, 1_000)),
        "gram1": Recipe(r.full_gram, (12_000_000, 1), (2_000_000, 1)),
        "gram16": Recipe(r.full_gram, (600_000, 16), (100_000, 16)),
        "gram100": Recipe(r.gram, (800_000, 100, 8), (150_000, 100, 8)),
        "long_over_narrow": Recipe(r.rectangles, (1_500, 1_000_000, 24, 5_000, 2), (400, 200_000, 24, 5_000, 2)),
        "almost_full": Recipe(r.uniform, (4_000, 100), (1_500, 60)),
        "full": Recipe(r.full_square, (640,), (320,)),
        "wide100m": Recipe(r.wide, (150_000, 100_000_000), (25_000, 100_000_000)),
        "tall_by_flat": Recipe(r.rectangles, (400_000, 3_000, 60_000, 5, 35), (60_000, 1_000, 20_000, 5, 35)),
        "flat_by_tall": Recipe(r.rectangles, (30_000, 700_000, 2_000, 150, 7), (6_000, 150_000, 1_000, 150, 7)),
        "long_row": Recipe(r.long_row, (400_000,), (200_000,)),
        "long_row_x10": Recipe(r.long_row, (4_000_000,), (2_000_000,)),
        "hub": Recipe(r.hub, (400_000,), (200_000,)),
        "hub_x10": Recipe(r.hub, (4_000_000,), (2_000_000,)),
        "huge_inner": Recipe(r.huge_inner, (10_000_000,), (5_000_000,)),
        "huge_inner_x10": Recipe(r.huge_inner, (100_000_000,), (50_000_000,)),
        "products100": Recipe(r.uniform, (25, 2), (25, 2)),
        "products1k": Recipe(r.uniform, (64, 4), (64, 4)),
        "products10k": Recipe(r.uniform, (280, 6), (280, 6)),
        "products100k": Recipe(r.uniform, (1_000, 10), (1_000, 10)),
    },
    "huge": {
        "stencil5_x10": Recipe(r.star, (6476, 2), (2214, 2)),
        "stencil27_x10": Recipe(r.box, (207, 3), (86, 3)),
        "fem3_x10": Recipe(r.meshes, (80_000, 3, 10), (10_000, 3, 10)),
        "uniform8_x10": Recipe(r.uniform, (10_000_000, 8), (2_000_000, 8)),
        "products10g": Recipe(r.band, (40_400, 500), (40_400, 500)),
    },
    "names": {
        "names20k": Recipe(r.names, (20_000,), (20_000,), has_values=True),
        "names200k": Recipe(r.names, (200_000,), (200_000,), has_values=True),
        "names_most": Recipe(r.names, (300_000,), (60_000,), has_values=True),
    },
}
