"""A bag's poses in one frame: from its TF topics, and from pose topics in other frames."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ethobot_core.bags.batch import Batch, Integers, group_rows
from ethobot_core.bags.cdr_columns import get_stamps_ns, read_columns
from ethobot_core.bags.reader import FORMAT_KEY, Bag
from ethobot_core.errors import InputError
from ethobot_core.graph.standard_channels import make_pose_channel, remove_robot_number
from ethobot_core.transforms import (
    MAP_FRAME,
    TF_STATIC_TOPIC,
    TF_TOPIC,
    FrameError,
    TransformTree,
    find_valid_transforms,
    format_frames,
    get_transform_values,
    to_matrices,
    to_poses,
)
from ethobot_core.types import Floats

_BODY_FRAME_SUFFIXES = ("/pose", "/base_link", "/base_footprint", "")
"""In order of preference. The first results from `--remap FRAME:=/BODY/pose`."""


class Samples(NamedTuple):
    """The messages of one topic, with times in ns."""

    stamps: Integers
    log_times: Integers
    values: Floats


class _FramedSamples(NamedTuple):
    """Transforms that share their frames."""

    parent: str
    child: str
    samples: Samples


def resolve_poses(
    bag: Bag, expected_topics: Collection[str], frame_ids: Mapping[str, set[bytes]]
) -> dict[str, Samples]:
    """Return the poses that need TF. Reads the bag again only if there can be any.

    The reference frame is `map`, or else the common root of the poses' frames.

    Args:
        bag: A bag that has been read once.
        expected_topics: The experiment's pose topics. Other robot numbers count too.
        frame_ids: The header frame IDs found on each pose topic of the bag.

    Returns:
        Rows of x, y, z and yaw, by pose topic.

    Raises:
        InputError: A body's frame cannot be resolved, or neither a topic nor a frame is a body.
    """
    patterns = set(map(remove_robot_number, expected_topics))
    topic_frames = {
        topic: names
        for topic, ids in frame_ids.items()
        if remove_robot_number(topic) in patterns
        and (names := {_get_frame_name(bag, frame_id) for frame_id in ids if frame_id})
    }
    frames = sorted(set().union(*topic_frames.values()))
    has_tf = TF_TOPIC in bag.topics or TF_STATIC_TOPIC in bag.topics
    is_complete = set(frames) <= {MAP_FRAME} and frame_ids.keys() >= set(expected_topics)
    is_own_recording = FORMAT_KEY in bag.custom_data and frame_ids
    do_topics_agree = len(set(map(frozenset, topic_frames.values()))) < 2
    if is_complete or is_own_recording or (do_topics_agree and not has_tf):
        return {}
    tree, recorded, latency_ns = _read_transforms(bag, topic_frames)
    body_frames = _find_body_frames(tree, patterns, frame_ids)
    if not frame_ids and not body_frames:
        raise InputError(
            f"{bag.make_missing_topics_error(expected_topics)}.\nIts TF frames are "
            f"{format_frames(tree.frames)}; --remap FRAME:=/BODY/pose reads one as a body"
        )
    try:
        reference = _choose_reference(tree, frames or list(body_frames.values()))
        poses = {
            topic: _transform_topic(tree, reference, groups)
            for topic, groups in recorded.items()
            if topic_frames[topic] != {reference}
        }
        for topic, frame in body_frames.items():
            # Beside pose topics, a base's own odometry tree does not locate it in the arena.
            if frame_ids and tree.get_root(frame) != tree.get_root(reference):
                continue
            if moving_frame := tree.find_moving_frame(reference, frame):
                stamps = tree.get_stamps(moving_frame)
                values = to_poses(tree.compute_matrices(reference, frame, stamps))
                poses[topic] = Samples(stamps, stamps + latency_ns, values)
    except FrameError as error:
        raise InputError(f"{bag.path}: {error}; --remap A:=B declares two frames equal") from None
    return poses


def _get_frame_name(bag: Bag, frame_id: bytes) -> str:
    return bag.remap_name(frame_id.decode(errors="replace")).lstrip("/")


def _read_transforms(
    bag: Bag, pose_topics: Collection[str]
) -> tuple[TransformTree, dict[str, list[_FramedSamples]], int]:
    """Return the TF tree, the samples of `pose_topics`, and the typical latency of /tf in ns."""
    tree, poses, latencies = TransformTree(), dict[str, list[_FramedSamples]](), []
    corrupt_count = 0
    for batch in bag.read_batches():
        for topic, rows in batch.group_by_topic():
            if topic.name not in (TF_TOPIC, TF_STATIC_TOPIC, *pose_topics):
                continue
            try:
                for group in read_columns(batch, topic, rows):
                    if group.message is None:
                        corrupt_count += len(group.rows) if topic.name not in pose_topics else 0
                    elif topic.name in pose_topics:
                        groups = _split_by_frames(bag, batch, group.rows, group.message)
                        poses.setdefault(topic.name, []).extend(groups)
                    else:
                        for message in group.message.transforms:
                            groups = _split_by_frames(bag, batch, group.rows, message)
                            latencies += _add_to_tree(tree, groups, topic.name == TF_STATIC_TOPIC)
            except (ValueError, AttributeError) as error:
                raise InputError(f"{bag.path}: cannot read {topic.name}: {error}") from error
    if corrupt_count:
        bag.read_errors.append(f"{corrupt_count} messages on {TF_TOPIC} are corrupt")
    return tree, poses, int(np.median(latencies or [0]))


def _add_to_tree(
    tree: TransformTree, groups: Iterator[_FramedSamples], is_static: bool
) -> list[float]:
    """Add `groups` to `tree`, and return the median latency in ns of each non-static one."""
    latencies = []
    for parent, child, (stamps, log_times, transforms) in groups:
        tree.add_transforms(parent, child, None if is_static else stamps, transforms)
        if not is_static:
            latencies.append(float(np.median(log_times - stamps)))
    return latencies


def _split_by_frames(
    bag: Bag, batch: Batch, rows: Integers, message: Any
) -> Iterator[_FramedSamples]:
    """Group the columns of stamped poses or transforms by their frame IDs."""
    log_times, stamps = batch.log_times[rows], get_stamps_ns(message)
    stamps = stamps if stamps.any() or len(stamps) == 1 else log_times
    transforms = np.column_stack(get_transform_values(message))
    parents = message.header.frame_id
    children = getattr(message, "child_frame_id", parents)
    keys = np.unique(np.char.add(parents, children), return_inverse=True)[1]
    for _, subset in group_rows(keys):
        parent, child = (_get_frame_name(bag, ids[subset[0]]) for ids in (parents, children))
        samples = Samples(stamps[subset], log_times[subset], transforms[subset])
        yield _FramedSamples(parent, child, samples)


def _find_body_frames(
    tree: TransformTree, patterns: Collection[str], recorded_topics: Collection[str]
) -> dict[str, str]:
    """Return the frame of each body that has no pose topic, by that topic."""
    frames: dict[str, str] = {}
    for suffix in _BODY_FRAME_SUFFIXES:
        for frame in tree.frames:
            topic = make_pose_channel(frame.removesuffix(suffix)).topic
            is_body = frame.endswith(suffix) and remove_robot_number(topic) in patterns
            if is_body and topic not in recorded_topics:
                frames.setdefault(topic, frame)
    return frames


def _choose_reference(tree: TransformTree, frames: list[str]) -> str:
    roots = list(map(tree.get_root, frames))
    return MAP_FRAME if not roots or tree.get_root(MAP_FRAME) in roots else roots[0]


def _transform_topic(tree: TransformTree, reference: str, groups: list[_FramedSamples]) -> Samples:
    parts = []
    for frame, _, (stamps, log_times, transforms) in groups:
        transforms[~find_valid_transforms(transforms)] = np.nan
        matrices = tree.compute_matrices(reference, frame or reference, stamps)
        parts.append((stamps, log_times, to_poses(matrices @ to_matrices(transforms))))
    stamps, log_times, poses = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(log_times, kind="stable")
    return Samples(stamps[order], log_times[order], poses[order])
