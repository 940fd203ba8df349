"""The `ause` command. It imports only the subcommand that is called, so `--help` answers at once."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import typer

from ause_ros import __version__
from ause_ros.core.errors import InputError

COMMANDS = {
    "demo": "Run the ROS nodes on recorded or simulated scans.",
    "segment": "Write a label and uncertainties for every point.",
    "evaluate": "Score a model or saved predictions against labels.",
    "calibrate": "Fit the thresholds that give a target precision.",
    "survey": "Report on unlabelled scans, and pick some to label.",
    "relabel": "Correct labels from your verdicts on the findings.",
    "train": "Train a model, or fine-tune one on your scans.",
    "import": "Make a model file from an ONNX file or a checkpoint.",
    "compare": "Show what changed between two reports.",
    "merge": "Join the results of several evaluations.",
    "convert": "Write scans and their labels as a ROS 2 bag.",
    "play": "Publish scans and their labels on ROS topics.",
    "experiment": "Repeat the paper's experiment, and print its Table I.",
}
BAD_INPUT, INTERNAL_ERROR, INTERRUPTED, PIPE_CLOSED = 2, 70, 130, 141
SHOW_TRACEBACK = "AUSE_TRACEBACK"  # an environment variable
_ROS_MODULES = ("rclpy", "cv_bridge", "builtin_interfaces", "rcl_interfaces", "std_srvs")


def application(wanted: list[str]) -> typer.Typer:
    """The command line, with the `wanted` subcommands imported and the others only listed."""
    app = typer.Typer(
        rich_markup_mode=None,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    @app.callback(invoke_without_command=True, no_args_is_help=True)
    def ause(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
        """Segment LiDAR scans with per-point uncertainty, and measure how far to trust it.

        `ause COMMAND --help` lists a command's options. Only demo and play need ROS.
        """
        if version:
            print(__version__)

    for name, summary in COMMANDS.items():
        module = f"ause_ros.cli.{'import_' if name == 'import' else name}"
        command = import_module(module).command if name in wanted else lambda: None
        # Typer would end some errors with exit code 1, which here means that a gate failed.
        app.command(name, short_help=summary)(_errors_as_exit_codes()(command))
    return app


def main() -> None:
    """Run the command line in `sys.argv`, and exit."""
    with _errors_as_exit_codes():
        application(sys.argv[1:2])(prog_name="ause")


@contextmanager
def _errors_as_exit_codes() -> Iterator[None]:
    try:
        yield
    except (typer.Exit, typer.BadParameter):
        raise
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit
        sys.exit(PIPE_CLOSED)
    except Exception as error:
        if os.environ.get(SHOW_TRACEBACK):
            traceback.print_exc()
        _fail(error)


def _fail(error: Exception) -> NoReturn:
    cause = _known_cause(error)
    print(f"error: {cause or _bug_report(error)}", file=sys.stderr)
    sys.exit(BAD_INPUT if cause else INTERNAL_ERROR)


def _known_cause(error: Exception) -> str | None:
    """The message for an error that the user can mend, or None for a bug of ours."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, InputError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    if isinstance(error, ModuleNotFoundError):
        missing = (error.name or "").partition(".")[0]
        if missing in _ROS_MODULES or missing.endswith("_msgs"):
            return (
                f"this command needs ROS 2 ({missing} is missing): source a ROS installation, "
                "or install ause_ros with its [ros] extra"
            )
    return None


def _bug_report(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"unexpected {type(error).__name__} in {Path(place.filename).name}, line {place.lineno}: {error}\n"
        f"This is a bug in ause_ros. To report it, run the command again with {SHOW_TRACEBACK}=1"
    )
