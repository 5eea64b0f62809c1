"""The launch descriptions that the launch files share. Like `launch_plan`, it imports little."""

import inspect
from collections.abc import Callable
from typing import Any

from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
)
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node, PushRosNamespace, SetParameter

from ethobot.launch_plan import RUN_OPTIONS, plan_launch
from ethobot_core.settings import FieldConstraints
from launch import LaunchContext, LaunchDescription

_ROS_ARGUMENTS = {
    "namespace": "the team's namespace",
    "use_sim_time": "passed to every node; simulations run on simulated time in any case",
}
_SIGTERM_TIMEOUT_S = 60
"""The time that a run has after Ctrl-C to close its bag and write its report."""


def create_launch_description(experiment: str | None = None) -> LaunchDescription:
    """Describe a trial of `experiment` or, if that is None, of `experiment:=NAME`."""
    actions = _declare_optional_arguments(RUN_OPTIONS | _ROS_ARGUMENTS)
    if experiment is None:
        actions.append(DeclareLaunchArgument("experiment", description="the experiment to run"))
    trial = OpaqueFunction(function=_create_trial_actions, args=[experiment])
    return LaunchDescription([*actions, trial])


def create_tracker_description() -> LaunchDescription:
    """Describe the overhead tracker alone."""
    return LaunchDescription(
        [
            DeclareLaunchArgument("config", description="a YAML file of camera, arena and bodies"),
            DeclareLaunchArgument(
                "image", default_value="camera/image_raw", description="the camera's topic"
            ),
            *_declare_optional_arguments(_ROS_ARGUMENTS),
            OpaqueFunction(function=_create_tracker_actions),
        ]
    )


def _declare_optional_arguments(descriptions: dict[str, str]) -> list[Any]:
    return [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in descriptions.items()
    ]


def _create_trial_actions(context: LaunchContext, experiment: str | None) -> list[Any]:
    # launch_ros keeps its own state among the launch configurations.
    values = {
        name: value
        for name, value in context.launch_configurations.items()
        if isinstance(value, str) and not name.startswith("launch-prefix")
    }
    experiment = experiment or values.pop("experiment")
    namespace = "/".join(filter(None, (values.get("ros_namespace"), _get_namespace(context))))
    own_names = _get_own_argument_names(context) - _ROS_ARGUMENTS.keys()
    own = {name: value for name, value in values.items() if name in own_names}
    parameters = context.launch_configurations.get("global_params", ())
    inherited = {entry[0]: str(entry[1]) for entry in parameters if isinstance(entry, tuple)}
    inherited |= {name: value for name, value in values.items() if name not in own_names and value}
    supervisor, *nodes = plan_launch(experiment, own, inherited, namespace)
    options = {"output": "screen", "sigterm_timeout": str(_SIGTERM_TIMEOUT_S)}
    actions = [
        Node(
            **supervisor._asdict(),
            **options,
            additional_env={"PYTHONUNBUFFERED": "1"},
            on_exit=_create_exit_handler(),
        ),
        *(Node(**node._asdict(), **options) for node in nodes),
    ]
    return [_group_actions(context, actions)]


def _create_tracker_actions(context: LaunchContext) -> list[Any]:
    values = context.launch_configurations
    tracker = Node(
        package="tag_tracker",
        executable="tracker_node",
        name="tag_tracker",
        parameters=[{"config": values["config"], "topic": values["image"]}],
        output="screen",
        on_exit=_create_exit_handler(),
    )
    return [_group_actions(context, [tracker])]


def _group_actions(context: LaunchContext, actions: list[Any]) -> GroupAction:
    """Apply the arguments `namespace` and `use_sim_time` to `actions`, and not to a parent's."""
    if namespace := _get_namespace(context):
        actions = [PushRosNamespace(namespace), *actions]
    if use_sim_time := context.launch_configurations["use_sim_time"]:
        value = FieldConstraints("").parse_value("use_sim_time", bool, use_sim_time)
        actions = [SetParameter("use_sim_time", value), *actions]
    return GroupAction(actions)


def _get_namespace(context: LaunchContext) -> str:
    """Return the argument `namespace`, unless a parent has already pushed it."""
    namespace: str = context.launch_configurations["namespace"].strip("/")
    pushed_namespace = context.launch_configurations.get("ros_namespace", "")
    return "" if f"{pushed_namespace}/".endswith(f"/{namespace}/") else namespace


def _create_exit_handler() -> Callable[[Any, LaunchContext], None]:
    """Make a failed process fail the launch, unless that would shut a parent's nodes down."""
    _, *parents = _find_enclosing_entities(LaunchDescription)
    is_included = any(len(parent.entities) > 1 for parent in parents)
    is_included |= len(_find_enclosing_entities(IncludeLaunchDescription)) > 1

    def handle_exit(event: Any, context: LaunchContext) -> None:
        if event.returncode and not (is_included or context.is_shutdown):
            # Raising is the only way to give `ros2 launch` a non-zero exit status.
            raise RuntimeError(f"ethobot ended with status {event.returncode}")

    return handle_exit


def _get_own_argument_names(context: LaunchContext) -> set[str]:
    """Return the names of the arguments given to this file, by the command line or an include."""
    return {
        perform_substitutions(context, normalize_to_list_of_substitutions(name))
        for include in _find_enclosing_entities(IncludeLaunchDescription)[:1]
        for name, _ in include.launch_arguments
    }


def _find_enclosing_entities(entity_type: type) -> list[Any]:
    """Return the entities of a type that are being visited, innermost first.

    A launch context mixes a file's own arguments with its parents'. Only the call stack separates
    a misspelt key, which is refused, from a parent's unrelated argument.
    """
    entities = (frame.frame.f_locals.get("entity") for frame in inspect.stack(0))
    return [entity for entity in entities if isinstance(entity, entity_type)]
