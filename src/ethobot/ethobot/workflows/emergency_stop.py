"""Stop every hardware run that can be found, and report what each one confirmed."""

import logging
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait

from ethobot.runtime.ros_check import require_ros
from ethobot_core.errors import RunError
from ethobot_core.ros.domain import get_environment_domain
from ethobot_drivers.safety.estop_latch import EstopLatch
from ethobot_drivers.safety.stop_socket import StopReport, find_local_runs, stop_local_run
from ethobot_drivers.transport import use_udp_transport

_LOCAL_WAIT_S = 0.3
"""The longest that a frozen local run delays the stop message on ROS."""
_CUT_POWER = "If robots are moving, cut their power."
_logger = logging.getLogger(__name__)


def stop_runs() -> None:
    """Stop and latch all runs on this computer, and all runs on `ROS_DOMAIN_ID`.

    Raises:
        RunError: A run did not confirm its stop, or a latch could not be stored.
    """
    own_domain, runs = get_environment_domain(), find_local_runs()
    domains = dict.fromkeys([own_domain, *(run.domain for run in runs)])
    latch_errors = {domain: EstopLatch(domain).set() for domain in domains}
    reports: dict[str, StopReport] = {}
    with ThreadPoolExecutor(max(len(runs), 1)) as pool:
        futures = {pool.submit(stop_local_run, run): run for run in runs}
        finished, _ = wait(futures, _LOCAL_WAIT_S)
        _add_reports(reports, (future.result() for future in finished))
        # The guard and the drivers subscribe to the stop even if their supervisor is frozen.
        pending = {run.domain for f, run in futures.items() if not (f in finished and f.result())}
        found_runs, subscriber_count = _stop_domain(own_domain, reports)
        for domain in pending - {own_domain}:
            found_runs |= _stop_domain(domain, reports)[0]
    _add_reports(reports, (future.result() for future in futures))
    confirmed = {(report.domain, report.namespace) for report in reports.values()}
    unconfirmed = {domain for domain, _ in found_runs - confirmed}
    for future, run in futures.items():
        if not ((report := future.result()) and report.run in reports):
            unconfirmed.add(run.domain)
    if not reports and not unconfirmed:
        recipients = f"The stop was sent to {subscriber_count} nodes" if subscriber_count else ""
        _logger.info(
            "No hardware run was found. %s on ROS domain %d. %s",
            recipients or "Nothing is listening",
            own_domain,
            _CUT_POWER,
        )
    errors = [
        f"a run on ROS domain {domain} did not confirm the stop. {_CUT_POWER}"
        for domain in sorted(unconfirmed)
    ]
    errors += [
        f"{run}: {report.latch_error}" for run, report in reports.items() if report.latch_error
    ]
    for domain, latch_error in latch_errors.items():
        if latch_error:
            errors.append(f"ROS domain {domain} is not latched for this user: {latch_error}")
        else:
            _logger.info(
                "This user's runs on this computer start no trial until "
                "`ROS_DOMAIN_ID=%d ethobot stop --release`.",
                domain,
            )
    if errors:
        raise RunError("\n".join(errors))


def release_stop() -> None:
    """Release this user's latch of `ROS_DOMAIN_ID`, and that of the run on it.

    Raises:
        RunError: A latch could not be removed.
    """
    EstopLatch().release()
    require_ros()
    with use_udp_transport():
        from ethobot_drivers.nodes.operator_client import release_estop

        scope = f"on ROS domain {get_environment_domain()}"
        if not release_estop():
            scope = f"for this user on this computer; no hardware run answered {scope}"
    _logger.info("Released %s. Nothing moves until a trial is started.", scope)


def _stop_domain(domain: int, reports: dict[str, StopReport]) -> tuple[set[tuple[int, str]], int]:
    """Stop over ROS. Return the (domain, namespace) of each run, and the subscribed node count."""
    require_ros()
    with use_udp_transport():
        os.environ["ROS_DOMAIN_ID"] = str(domain)
        from ethobot_drivers.nodes.operator_client import publish_estop

        delivery = publish_estop()
    _add_reports(reports, delivery.reports.values())
    return {(domain, namespace) for namespace in delivery.reports}, delivery.node_count


def _add_reports(reports: dict[str, StopReport], responses: Iterable[StopReport | None]) -> None:
    """Log each newly confirmed stop, and add it to `reports`."""
    for report in responses:
        if report and report.is_stopped and report.run not in reports:
            reports[report.run] = report
            _logger.info("Stopped and confirmed: %s, on ROS domain %d.", report.run, report.domain)
