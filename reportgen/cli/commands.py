"""The commands and their arguments. Each imports what it needs when it runs, so that `--help` is instant."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from reportgen.cli.exits import NOT_A_PASS, explained, interrupts, keep_signals_from_arrow
from reportgen.i18n.text import counted
from reportgen.version import __version__

Names = Sequence[str]

_MOST_DIFFERENCES = 40
_FORMATS = "html, pdf, markdown, figures, csv, xlsx, junit, model-card and json"  # to look them up would load numpy


class _Command(click.Command):
    """Loads pyarrow only once the arguments have asked for more than help."""

    def invoke(self, ctx: click.Context) -> object:
        keep_signals_from_arrow()
        return super().invoke(ctx)


def _format_names(_context: click.Context, _option: click.Parameter, given: Names) -> Names:
    """The formats that `--format` names. The option may be repeated, and each may hold a list."""
    return [name.strip().lower() for name in ",".join(given).split(",") if name.strip()]


_path = click.Path(path_type=Path)
_config = click.argument("config", type=_path)
_settings = click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a dotted config key.")
_period = click.option("--period", metavar="FIRST[..LAST]", help="Such as 2026-W10. Default: the last whole one.")
_formats = click.option(
    "--format", "formats", metavar="LIST", multiple=True, callback=_format_names, help=f"Of {_FORMATS}."
)


def _status_of(verdict: str | None) -> int:
    return 0 if verdict in (None, "pass") else NOT_A_PASS


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="reportgen", message="%(prog)s %(version)s")
def reportgen() -> None:
    """Evaluation reports for classifiers, from one YAML file.

    Exit status: 0 done; 1 done, but the verdict is not a pass; 2 bad arguments, config or data; 3 a bug in reportgen.
    """


reportgen.command_class = _Command


@reportgen.command()
@_config
@click.option("-o", "--output", type=_path, help="Default: outputs/<config's stem>.")
@_formats
@_settings
@_period
@click.option("-q", "--quiet", is_flag=True, help="Print only errors, guards, and a verdict that is not green.")
def run(config: Path, output: Path | None, formats: Names, settings: Names, period: str | None, quiet: bool) -> int:
    """Evaluate the models of CONFIG and write the reports."""
    from reportgen.cli import output as printing
    from reportgen.commands import pipeline
    from reportgen.results.folder import marking_failure

    folder = output or pipeline.default_output(config)
    with marking_failure(folder), printing.progress_bar(hidden=quiet) as progress:
        periods = pipeline.load_periods(config, settings, (), period)
        listener = partial(printing.period_done, quiet=quiet)
        results, names = pipeline.run(periods, folder, formats or None, listener, progress=progress)
    printing.summary(results, quiet=quiet)
    if not quiet:
        printing.written(folder, names)
    return _status_of(results.verdict)


@reportgen.command()
@click.argument("configs", nargs=-1, required=True, type=_path)
@click.option("-o", "--output", type=_path, default="outputs", help="Gets the index, and a folder for each audit.")
@_formats
@_settings
@_period
@click.option("--title", help="Of the index.")
@click.option("--language", help="Of the index. Default: that of the audits.")
@click.option("--templates", type=_path, metavar="FOLDER", help="For the index. Default: that of the audits.")
@click.option("-q", "--quiet", is_flag=True, help="Print only errors, and audits that are not green.")
def portfolio(configs: list[Path], output: Path, formats: Names, title: str | None, quiet: bool, **others: Any) -> int:
    """Run the audits of CONFIGS, and write one index of them all."""
    from reportgen.cli import output as printing
    from reportgen.commands.portfolio import Portfolio

    audits = Portfolio(configs, output, formats, **others)
    if not quiet:
        for path in audits.house_files:
            printing.print_line(f"{path}: is no audit, but a file that others extend")
    statuses = []
    for number, member in enumerate(audits.members, 1):
        audit, heading = member.audit, f"[{number}/{len(audits.members)}] {member.audit.name}"
        with printing.progress_bar(hidden=quiet) as progress:
            error = audits.run(member, partial(printing.period_done, quiet=quiet, audit=audit.name), progress)
        if interrupts.came:
            raise KeyboardInterrupt
        if error:
            message, code = explained(error)
            printing.print_error(f"{heading}: could not run\n{message}")
        else:
            code = _status_of(audit.verdict)
            outcome = f"{audit.verdict} ({audit.light})" if audit.verdict else "no checks"
            if audit.reason or not quiet:
                printing.print_line(f"{heading}: {outcome}. {audit.reason or ''}".rstrip())
        statuses.append(code)
    names = audits.publish(title)
    if not quiet:
        printing.written(output, names)
    return max(statuses)


@reportgen.command()
@click.argument("results", type=_path)
@click.option("-o", "--output", type=_path, help="Default: the folder of RESULTS.")
@_formats
@click.option("--set", "settings", multiple=True, metavar="report.KEY=VALUE", help="Override a key under `report`.")
@click.option("--stdout", is_flag=True, help="Print one text format, by default Markdown, and write no file.")
def render(results: Path, output: Path | None, formats: Names, settings: Names, stdout: bool) -> int:
    """Write the reports of a saved results.json, without the data."""
    from reportgen.cli import output as printing
    from reportgen.commands import pipeline
    from reportgen.report.assembly import out_of_date
    from reportgen.results.folder import Failure, config_folder
    from reportgen.results.storage import FILE_NAME
    from reportgen.saved import read_results, results_file

    if stdout and output:
        raise click.UsageError("--stdout writes no file, so it cannot go with --output")
    file = results_file(results)
    saved = read_results(file)
    config_at, chosen = config_folder(file.parent), formats or None
    failure = Failure.read(file.parent) if file.name == FILE_NAME else None
    if stdout:
        printing.write(pipeline.render_alone(saved, config_at, chosen, settings, failure))
    else:
        folder = output or file.parent
        names = pipeline.render(saved.evaluation, config_at, folder, chosen, saved.content, settings)
        printing.written(folder, names)
        printing.summary(saved.evaluation, quiet=True)
    if failure:
        printing.print_error(f"{out_of_date(saved.evaluation, failure)}\n{failure.error}")
        return NOT_A_PASS
    return _status_of(saved.evaluation.verdict)


@reportgen.command()
@_config
@_settings
@click.option("--period", metavar="PERIOD", help="Such as 2026-W10. Default: the last whole one.")
def validate(config: Path, settings: Names, period: str | None) -> None:
    """Check CONFIG and the columns of its data. Computes nothing."""
    from reportgen.cli.output import print_line
    from reportgen.commands import pipeline

    pipeline.validate(pipeline.load(config, settings, period=period))
    print_line(f"{config} is valid, and its data has the columns that it names.")


@reportgen.command()
@click.argument("data")
@click.option("-o", "--output", type=_path, metavar="FILE", help="Write the draft to this new file.")
@click.option("--label", metavar="COLUMN", help="The column of true classes, if it is not to be guessed.")
@click.option("--encoding", help="Of a text file, if not UTF-8.")
@click.option("--quote", help="The character around quoted cells, or none.")
@click.option("--sheet", default="", help="Of a workbook.")
def init(data: str, output: Path | None, label: str | None, sheet: str, **text_keys: Any) -> None:
    """Draft a commented config from the file DATA."""
    from reportgen.cli.output import print_line
    from reportgen.config.rules import file_problems
    from reportgen.config.schema import DataFile
    from reportgen.init.draft import count_choices
    from reportgen.init.steps import draft_config, save_config

    if not data.strip():
        raise click.BadParameter("it is empty", param_hint="DATA")
    file = DataFile(path=data, sheet=sheet if sheet.strip() else None, **text_keys)
    if problems := list(file_problems((), file)):
        keys, problem = problems[0]
        raise click.BadParameter(problem, param_hint=f"--{keys[-1]}")
    text = save_config(file, label, output) if output else draft_config(file, label, Path())
    print_line(f"Wrote {output}. Check its guesses." if output else text.rstrip())
    if choices := count_choices(text):
        click.echo(f"The draft leaves {counted(choices, 'choice')} to you, marked CHOOSE.", err=True)


@reportgen.command()
@click.option("--results", is_flag=True, help="Print the schema of results.json instead.")
def schema(results: bool) -> None:
    """Print the JSON Schema of the config."""
    from reportgen.cli.output import print_line
    from reportgen.commands.pipeline import report_names
    from reportgen.config.schema import json_schema, with_report_names
    from reportgen.results import storage

    chosen = storage.json_schema() if results else json_schema()
    print_line(json.dumps(with_report_names(chosen, report_names()), indent=1))


@reportgen.command()
def metrics() -> None:
    """List the metrics with their formulas."""
    from reportgen.cli.output import catalogue, show

    show([catalogue()])


@reportgen.command()
@click.argument("old", type=_path)
@click.argument("new", type=_path)
@click.option("--format", "style", type=click.Choice(["table", "markdown"]), default="table", help="Default: table.")
def diff(old: Path, new: Path, style: str) -> None:
    """Show what changed between two results files."""
    from reportgen.cli.output import print_line, show
    from reportgen.commands.diff import difference
    from reportgen.report.templating import Templates
    from reportgen.saved import read_results, results_file

    before, after = read_results(results_file(old)), read_results(results_file(new))
    blocks = difference(before.evaluation, after.evaluation)
    if style == "markdown":
        print_line(Templates().fill("markdown/blocks.md.j2", blocks=blocks).decode().strip())
    else:
        show(blocks)


@reportgen.command()
@click.argument("folder", metavar="DIR", type=_path)
@click.option("--config-folder", type=_path, help="What the config's paths are relative to, if DIR has moved.")
def verify(folder: Path, config_folder: Path | None) -> int:
    """Check that the inputs still give the report in DIR."""
    from reportgen.cli.output import print_line
    from reportgen.commands.verify import verify as verify_report

    differences, remarks = verify_report(folder, config_folder)
    for line in remarks + differences[:_MOST_DIFFERENCES]:
        print_line(line)
    if not differences:
        print_line(f"{folder}: verified. The inputs, the numbers and the report files all match.")
        return 0
    shown = f", the first {_MOST_DIFFERENCES} shown" if len(differences) > _MOST_DIFFERENCES else ""
    print_line(f"{folder}: NOT verified: {counted(len(differences), 'difference')}{shown}.")
    return NOT_A_PASS
