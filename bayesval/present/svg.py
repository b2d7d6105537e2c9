"""A figure as inline SVG, with its text kept as text and its hover regions made live."""

import warnings
from collections.abc import Callable
from io import BytesIO
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from bayesval.present.canvas import STYLE, Hotspots
from bayesval.present.summary import printable

_POINTS_PER_INCH = 72
_POINT_REACH = 7
"""How near to a point the pointer must come, in points."""


def inline_svg(plot: Callable[[], Figure], description: str, unique: str) -> str:
    """`unique` keeps this figure's ids apart from those of the others on the page."""
    buffer = BytesIO()
    settings = {**STYLE, "svg.fonttype": "none", "svg.hashsalt": unique, "savefig.bbox": None}
    with mpl.rc_context(settings), warnings.catch_warnings():
        # The browser draws the text, with whatever font has the user's letters.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = plot()
        figure.savefig(buffer, format="svg", dpi=150)

    root = ElementTree.fromstring(buffer.getvalue())
    for element in root.iter():  # HTML wants neither namespaces nor repeated ids
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.items()}
        if element.tag == "g":
            element.attrib.pop("id", None)
    for metadata in root.findall("metadata"):
        root.remove(metadata)
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    for hotspots in figure.findobj(Hotspots):
        root.extend(_regions(hotspots, figure))
    return ElementTree.tostring(root, encoding="unicode")


def _regions(hotspots: Hotspots, figure: Figure) -> list[ElementTree.Element]:
    to_inches = hotspots.get_transform() + figure.dpi_scale_trans.inverted()
    inches = np.stack([to_inches.transform(xy) for xy in (hotspots.corners, hotspots.opposite)])
    page = _POINTS_PER_INCH * (inches * [1, -1] + [0, figure.get_figheight()])
    regions = []
    for low, high, text in zip(page.min(axis=0), page.max(axis=0), hotspots.texts, strict=True):
        reach = _POINT_REACH if (low == high).all() else 0
        (x, y), (width, height) = low - reach, high - low + 2 * reach
        box = {"x": x, "y": y, "width": width, "height": height, "rx": reach}
        region = ElementTree.Element("rect", {name: f"{size:.1f}" for name, size in box.items()})
        region.set("class", "hover")
        ElementTree.SubElement(region, "title").text = "\n".join(map(printable, text.split("\n")))
        regions.append(region)
    return regions
