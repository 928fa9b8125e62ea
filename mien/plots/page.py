"""One self-contained HTML page. Everything that it is given is escaped."""

import base64
import io
import warnings
from collections.abc import Callable
from html import escape

import pandas as pd
from matplotlib.axes import Axes

from mien.plots.animation import Animation
from mien.plots.canvas import SIZE, drawn

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1.15rem; margin-top: 2rem }
.lead { background: #f3f6fa; padding: .75rem 1rem; border-radius: 6px } .lead p { margin: .4rem 0 }
table { border-collapse: collapse; margin: .5rem 0 } tr { border-bottom: 1px solid #ddd }
th, td { text-align: left; padding: .25rem 1.5rem .25rem 0; vertical-align: top }
img { width: 27rem; max-width: 100% } img.wide { width: 100% }
"""


class Page:
    def __init__(self, title: str, summary: list[str]) -> None:
        lead = "".join(f"<p>{escape(sentence)}</p>" for sentence in summary)
        self.parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width">',
            f"<title>{escape(title)}</title><style>{STYLE}</style>",
            f'<h1>{escape(title)}</h1><div class="lead">{lead}</div>',
        ]

    def section(self, heading: str, text: str = "") -> None:
        self.parts.append(f"<h2>{escape(heading)}</h2><p>{escape(text)}</p>")

    def table(self, table: pd.DataFrame) -> None:
        html = table.to_html(border=0, escape=True, na_rep="", float_format="{:.4g}".format, index_names=False)
        self.parts.append(html)

    def figure(self, draw: Callable[[Axes], object], wide: bool = False) -> None:
        figure = drawn(draw, (9, 5) if wide else SIZE)
        buffer = io.BytesIO()
        # A name in a script that the font lacks is drawn as boxes; the tables still show it.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            figure.savefig(buffer, format="png", dpi=130)
        source = "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
        self.parts.append(
            f'<img class="{"wide" if wide else ""}" alt="{escape(figure.axes[0].get_title())}" src="{source}">'
        )

    def animation(self, animation: Animation) -> None:
        self.parts.append(animation._repr_html_())

    def html(self) -> str:
        return "\n".join([*self.parts, "</html>"])
