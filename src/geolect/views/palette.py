"""The colours and wording that printed figures, the report and the page share."""

INK, GREY, BLUE, RED = "#1f2933", "#6b7580", "#1c62a6", "#c2391f"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
SERIES = (BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# From faint to dense: one colour for each level of a surface.
HEAT = ("#fde3a7", "#fbac5f", "#e55f33", "#9c1724")
SEA, LAND = "#d5e4ee", "#f8f7f3"
# The colour of each layer of outlines, and the width in points of those that are lines.
LAYERS = {
    "land": (LAND, 0),
    "lakes": (SEA, 0),
    "islands": (LAND, 0),
    "rivers": ("#b9d2e4", 1.2),
    "states": ("#cfcdc6", 0.4),
    "countries": ("#aaa79f", 0.5),
}
CREDIT = "Outlines: GSHHG. Names: GeoNames (CC BY 4.0)."


def km_text(km: float) -> str:
    """A distance to three figures at most, in metres below 1 km."""
    if km < 0.9995:
        return f"{km * 1000:.0f} m"
    return f"{km:,.0f} km" if km >= 100 else f"{km:.3g} km"
