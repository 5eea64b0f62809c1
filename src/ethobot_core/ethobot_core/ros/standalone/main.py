"""`ethobot-node MODULE:NAME [ARGUMENTS]`, which the scripts in each package's `libexec` call."""

import atexit
import gc
import pkgutil
import sys

from ethobot_core.errors import EthobotError, InputError

_USAGE = (
    "a node takes only `--ros-args`, followed by `-r FROM:=TO`, `-p NAME:=VALUE` or "
    "`--params-file FILE`; its package's config directory lists the parameters"
)


def main() -> int:
    """Run a node executable, and return its exit status: 0, 1 for a failure or 2 for bad input."""
    # The final garbage collection would only delay the exit.
    atexit.register(gc.freeze)
    try:
        match sys.argv[1:]:
            case [_, "--link", address, graph_name, *ros_arguments]:
                from ethobot_core.ros.standalone.link import join_trial

                join_trial(address, graph_name, ros_arguments)
            case [reference, *ros_arguments] if ros_arguments[:1] in ([], ["--ros-args"]):
                from ethobot_core.ros.standalone.executable import run_executable

                run_executable(pkgutil.resolve_name(reference), ros_arguments)
            case _:
                raise InputError(_USAGE)
    except EthobotError as error:
        print(f"ethobot: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 1
    return 0
