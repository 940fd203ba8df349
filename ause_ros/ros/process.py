"""The life of a node's process: the DDS profile, start-up errors, and a clean end."""

import contextlib
import logging
import os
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
from ause_ros.ros.network import profile_environment


@contextlib.contextmanager
def ros_context(arguments: list[str] | None = None, sends_clouds: bool = True) -> Iterator[threading.Event]:
    """rclpy, started. SIGINT and SIGTERM set the event and do nothing else, so nodes can finish."""
    if sends_clouds:  # the profile costs 64 MB, and only the sender needs it
        os.environ.update(profile_environment())
    stop = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.set())
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield stop
    finally:
        rclpy.try_shutdown()


def spin_until(executor: SingleThreadedExecutor, done: Callable[[], object]) -> None:
    while not done():
        executor.spin_once(timeout_sec=0.05)


def executor_of(node: Node) -> SingleThreadedExecutor:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    return executor


def run_node(make: Callable[[], Any], sends_clouds: bool) -> None:
    """The `main` of a node, which has a `close` method for its last work."""
    keep_freed_memory()
    with ros_context(sends_clouds=sends_clouds) as stop:
        try:
            node = make()
            try:
                spin_until(executor_of(node), stop.is_set)
            finally:
                node.close()
                node.destroy_node()
        except InputError as error:
            sys.exit(f"error: {error}")


class RosLog(logging.Handler):
    """Passes the package's `logging` on to a node's log."""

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
