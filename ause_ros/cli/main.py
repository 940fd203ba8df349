"""`ause`. Only the command that is called gets imported, so `--help` answers at once."""

import sys
from importlib import import_module

import typer

from ause_ros import __version__
from ause_ros.core.errors import InputError

COMMANDS = {
    "demo": "Play scans through both nodes over DDS, and report.",
    "play": "Publish a source's points and labels.",
    "evaluate": "Score every scan of some sources, without ROS.",
    "segment": "Write predictions as .label files.",
    "convert": "Write a source as a ROS 2 bag.",
    "compare": "Set two reports side by side, and apply gates.",
    "merge": "Join saved results exactly.",
    "train": "Train or fine-tune a model.",
    "import": "Make a model file of a published SalsaNext checkpoint.",
    "experiment": "Repeat the paper's experiment, and print its Table I.",
}
BAD_INPUT, INTERRUPTED = 2, 130
_ROS_MODULES = ("rclpy", "cv_bridge", "builtin_interfaces", "rcl_interfaces", "std_srvs")


def application(wanted: list[str]) -> typer.Typer:
    """With the `wanted` commands loaded, and the others only listed."""
    app = typer.Typer(rich_markup_mode=None, add_completion=False, pretty_exceptions_enable=False)

    @app.callback(invoke_without_command=True, no_args_is_help=True)
    def ause(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
        """LiDAR segmentation with per-point uncertainty, and how far that can be trusted."""
        if version:
            print(__version__)

    for name, summary in COMMANDS.items():
        module = f"ause_ros.cli.{'import_' if name == 'import' else name}"
        app.command(name, short_help=summary)(
            import_module(module).command if name in wanted else lambda: None
        )
    return app


def main() -> None:
    try:
        application(sys.argv[1:2])(prog_name="ause")
    except (InputError, OSError) as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        missing = (error.name or "").partition(".")[0]
        if missing not in _ROS_MODULES and not missing.endswith("_msgs"):
            raise
        _fail(
            f"this command needs ROS 2 ({missing} is missing): source a ROS installation, "
            "or install ause_ros with its [ros] extra"
        )
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _fail(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(BAD_INPUT)
