import os

import pytest

from ethobot_core.errors import InputError, RunError
from ethobot_core.ros.domain import isolate_domain, reserve_hardware_domain


def test_simulation_avoids_environment_domain_and_static_peers(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "7")
    monkeypatch.setenv("ROS_STATIC_PEERS", "127.0.0.1")
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    with isolate_domain(None) as domain:
        assert domain not in (0, 7)
        assert os.environ["ROS_DOMAIN_ID"] == str(domain)
        assert os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
        assert "ROS_STATIC_PEERS" not in os.environ
    with pytest.raises(InputError, match="real robots"), isolate_domain(7):
        pass


def test_concurrent_simulations_get_different_domains():
    with isolate_domain(None) as first, isolate_domain(None) as second:
        assert first != second
        with pytest.raises(InputError, match="another ethobot run"), isolate_domain(first):
            pass


@pytest.fixture
def team_a_domain(monkeypatch):
    """A domain that a simulation in the namespace /team_a has locked."""
    monkeypatch.setenv("ETHOBOT_NAMESPACE", "/team_a")
    with isolate_domain(None) as domain:
        del os.environ["ROS_DOMAIN_ID"]
        yield domain


def test_simulations_in_separate_namespaces_share_a_domain(team_a_domain):
    partition = os.environ["GZ_PARTITION"]
    os.environ["ETHOBOT_NAMESPACE"] = "/team_ab"
    with isolate_domain(team_a_domain):
        assert os.environ["GZ_PARTITION"] != partition


@pytest.mark.parametrize("namespace", ["", "/team_a", "/team_a/inner"])
def test_overlapping_namespaces_cannot_share_a_domain(team_a_domain, namespace):
    os.environ["ETHOBOT_NAMESPACE"] = namespace
    with pytest.raises(InputError, match="another ethobot run"), isolate_domain(team_a_domain):
        pass


def test_hardware_never_shares_a_domain_with_a_simulation(team_a_domain):
    os.environ.update(ETHOBOT_NAMESPACE="/team_b", ROS_DOMAIN_ID=str(team_a_domain))
    with pytest.raises(RunError, match="another ethobot run"), reserve_hardware_domain():
        pass
