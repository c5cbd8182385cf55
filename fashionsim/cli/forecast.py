"""The `forecast` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fashionsim.cli import options
from fashionsim.cli.options import say, show, show_json
from fashionsim.reports.output import check_outputs


def forecast(
    shop: Annotated[str, typer.Argument(help="A shop's folder, as `fashionsim new --sales` writes it.")],
    weeks: Annotated[int, typer.Option(metavar="N", help="How many weeks ahead.")] = 13,
    by: Annotated[
        Literal["product", "style", "category"], typer.Option(help="Forecast each product, or these totals.")
    ] = "product",
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each week as a spreadsheet.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page of plots.")] = None,
    as_json: options.Json = False,
) -> None:
    """Forecast a shop's demand week by week, and say how accurate that has been."""
    from fashionsim.core.tasks import files_of
    from fashionsim.forecasting import outlook
    from fashionsim.forecasting.report import forecast_text, write_forecast_csv, write_forecast_page

    check_outputs(csv, report, inputs=[shop, *files_of(shop)])
    result = outlook.forecast(shop, weeks, by)
    if as_json:
        show_json(result.to_json())
    else:
        show(forecast_text(result))
    for path, write in ((csv, write_forecast_csv), (report, write_forecast_page)):
        if path is not None:
            write(result, path)
            say(f"Wrote {path}")
