"""A node's process: the DDS profile, errors at start-up, and a clean shutdown."""

import contextlib
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from ause_ros.core.errors import InputError
from ause_ros.core.memory import keep_freed_memory
from ause_ros.ros.network import environment, profile_environment

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def ros_context(arguments: list[str] | None = None, sends_clouds: bool = True) -> Iterator[threading.Event]:
    """Run rclpy. SIGINT, SIGTERM and SIGHUP only set the yielded event, so that nodes can finish."""
    stop = threading.Event()
    with contextlib.ExitStack() as undo:
        if sends_clouds:  # only a publisher needs the profile's shared memory
            undo.enter_context(environment(profile_environment()))
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                undo.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        try:
            rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        except (RuntimeError, ValueError) as error:  # a bad argument, or a damaged parameter file
            raise InputError(f"ROS cannot start: {error}") from error
        undo.callback(rclpy.try_shutdown)
        yield stop


def spin_until(executor: SingleThreadedExecutor, done: Callable[[], object]) -> None:
    while not done():
        executor.spin_once(timeout_sec=0.05)


def executor_of(node: Node) -> SingleThreadedExecutor:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    return executor


def run_node(make: Callable[[], Any], sends_clouds: bool) -> None:
    """The `main` of a node, which `make` creates. The node's `close` is called before shutdown."""
    keep_freed_memory()
    try:
        with ros_context(sends_clouds=sends_clouds) as stop:
            node = make()
            try:
                spin_until(executor_of(node), stop.is_set)
            finally:
                node.close()
                node.destroy_node()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


class RosLog(logging.Handler):
    """Forwards the package's `logging` to a node's log."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._log = node.get_logger()
        package = logging.getLogger("ause_ros")
        package.handlers, package.propagate = [self], False
        package.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:  # rclpy wants one call site for each severity
            self._log.info(record.getMessage())
        else:
            self._log.warning(record.getMessage())
