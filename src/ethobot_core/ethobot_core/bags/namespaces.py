"""Finding the namespace in which another recorder, such as `ros2 bag record`, stored a team."""

from collections.abc import Collection

from ethobot_core.graph.standard_channels import remove_robot_number


def find_team_namespaces(topics: Collection[str], expected_topics: Collection[str]) -> list[str]:
    """Return the outermost prefixes, sorted, under which `topics` has one of `expected_topics`.

    The root namespace is "". Robot numbers are ignored, since the team's size may be unknown.
    """
    patterns = set(map(remove_robot_number, expected_topics))
    prefixes = {
        topic[:index]
        for topic in topics
        for index, character in enumerate(topic)
        if character == "/" and remove_robot_number(topic[index:]) in patterns
    }
    return sorted(
        prefix
        for prefix in prefixes
        if not any(other and prefix.startswith(f"{other}/") for other in prefixes)
    )


def find_foreign_topics(
    topics: Collection[str], namespace: str, expected_topics: Collection[str]
) -> set[str]:
    """Return the topics outside `namespace` that would be mistaken for those of its team."""
    outside = {topic for topic in topics if not topic.startswith(f"{namespace}/")}
    return {
        topic
        for topic in outside
        if namespace + topic in topics or find_team_namespaces([topic], expected_topics)
    }
