"""Fill the report's template."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from seenbefore.evaluation.report import charts
from seenbefore.evaluation.result import Evaluation
from seenbefore.wording import data_url, figure

LISTED_ROWS = 1000  # the JSON has them all


def render(evaluation: Evaluation) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": figure,
        "number": lambda value: figure(value, ".3g"),
        "jpeg": lambda content: data_url("image/jpeg", content),
    }
    with charts.styled():
        page = templates.get_template("report.html")
        return page.render(e=evaluation, charts=charts, most=LISTED_ROWS)
