"""A lifecycle node that survives invalid requests."""

from functools import partial
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode


def refuse_invalid_transitions(node: LifecycleNode) -> None:
    """Answer a request that is invalid in the current state with a failure.

    rclpy raises in the executor instead, which would end the process (rclpy issue 1209).
    """
    service = next(service for service in node.services if service.srv_type is ChangeState)
    service.callback = partial(_change_state, node, service.callback)


def _change_state(node: LifecycleNode, change: Any, request: Any, response: Any) -> Any:
    try:
        return change(request, response)
    except RuntimeError as error:  # rclpy's RCLError is one, and has no public name
        transition = request.transition.label or request.transition.id
        node.get_logger().warning(f"refused the lifecycle transition {transition}: {error}")
        response.success = False
        return response
