"""Assembly of a trial's world, and the files that Gazebo and the bridge read."""

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import yaml
from PIL import Image

from ethobot_core.config import Config
from ethobot_core.errors import InputError
from ethobot_core.graph import Graph
from ethobot_core.io.tag_images import generate_tag_images
from ethobot_core.messages import NANOSECONDS_PER_SECOND
from sim_worlds import sdf
from sim_worlds.bridge_config import WORLD_NAME, build_bridge_config
from sim_worlds.camera import IMAGE_CHANNEL, OverheadCamera
from sim_worlds.template import get_tag_file_name, load_template
from sim_worlds.urdf import convert_urdf

WORLD_FILE = "world.sdf"
BRIDGE_FILE = "bridge.yaml"

_STEP_SIZES_S = (0.01, 0.005, 0.0025, 0.002, 0.001, 5e-4, 2e-4, 1e-4, 5e-5, 2e-5, 1e-5)
"""Gazebo truncates the step to nanoseconds; these floats convert without loss."""
_TEXELS_PER_CELL = 16
_RENDERING_SENSOR_TYPES = {"camera", "gpu_lidar"}
_MAX_REAL_TIME_FACTOR = 10
"""A paused Gazebo spins at its maximum step rate, so no limit would starve the nodes of CPU."""
_NO_TITLE_BAR = ("bool", "showTitleBar", "false")
_DOCKED_PANEL = (_NO_TITLE_BAR, ("string", "state", "docked"))
_HIDDEN_PANEL = (
    _NO_TITLE_BAR,
    ("string", "state", "floating"),
    ("double", "width", "5"),
    ("double", "height", "5"),
    ("bool", "resizable", "false"),
)


class GazeboWorld:
    """A template's models, plus ground, lighting, systems and the overhead camera.

    A trial steps its world through the bridge. If `is_interactive`, the world is for a user of
    `gz sim` instead: it runs in real time, with Gazebo's default window.
    """

    def __init__(self, config: Config, graph: Graph, *, is_interactive: bool = False) -> None:
        self.config = config
        self._is_interactive = is_interactive
        self.template = template = load_template(graph, config.seed)
        if is_interactive:
            self._inline_included_urdfs()
        self.camera = OverheadCamera.from_view(template.view, graph.bodies, graph.rate_hz)
        if config.camera:
            self.camera.check_size()
        self.period_ns = graph.get_stamp_ns(1)
        self.step_size_s = _select_step_size(template.longest_step, self.period_ns)
        self.steps_per_tick = self.period_ns // round(self.step_size_s * NANOSECONDS_PER_SECOND)
        self.sensors = [*template.sensors, IMAGE_CHANNEL] if config.camera else template.sensors

    def write_files(self, output_directory: Path) -> None:
        """Write the world, its resources and the bridge config to a new directory."""
        output_directory.mkdir(parents=True)
        root = sdf.make_element("sdf", {"version": "1.10", "xmlns:gz": "gz"}, self._build_world())
        ElementTree.indent(tree := ElementTree.ElementTree(root))
        tree.write(output_directory / WORLD_FILE, "utf-8", xml_declaration=True)
        bridge_config = build_bridge_config(self.sensors, self.template.motors)
        (output_directory / BRIDGE_FILE).write_text(yaml.safe_dump(bridge_config, sort_keys=False))
        for name, text in self.template.files.items():
            (output_directory / name).write_text(text, encoding="utf-8")
        for body in self.template.bodies.values():
            texels = (
                generate_tag_images()[body.tag]
                .repeat(_TEXELS_PER_CELL, 0)
                .repeat(_TEXELS_PER_CELL, 1)
            )
            Image.fromarray(texels).convert("RGB").save(output_directory / get_tag_file_name(body))

    def _inline_included_urdfs(self) -> None:
        for model in self.template.models:
            for include in model.findall("include"):
                model.remove(include)
                # The first link is the model's canonical link.
                model[:0] = list(convert_urdf(self.template.files[include.findtext("uri", "")]))
        self.template.files.clear()

    def _build_world(self) -> Element:
        real_time_factor = 1 if self._is_interactive else _MAX_REAL_TIME_FACTOR
        physics = {"max_step_size": self.step_size_s, "real_time_factor": real_time_factor}
        # Gazebo Ionic otherwise adds default plugins, one of which publishes the scene at 60 Hz.
        policies = {"include_server_config_plugins": False, "include_gui_default_plugins": False}
        sun = sdf.make_element(
            "light",
            {"name": "sun", "type": "directional"},
            direction=(0.3, 0.5, -1),
            diffuse=(0.6, 0.6, 0.6, 1),
            specular=(0, 0, 0, 1),
            cast_shadows=False,
        )
        colours = {"ambient": (0.5, 0.5, 0.5, 1), "background": (0, 0, 0, 1)}
        return sdf.make_element(
            "world",
            {"name": WORLD_NAME},
            sdf.make_element("physics", {"type": "dart"}, **physics),
            *([] if self._is_interactive else [sdf.make_element("gz:policies", **policies)]),
            *self._build_plugins(),
            sun,
            self._build_ground(),
            self.camera.build_model(),
            *self.template.models,
            gravity=(0, 0, -self.template.gravity),
            scene={**colours, "shadows": False, "grid": False},
        )

    def _build_plugins(self) -> Iterator[Element]:
        models = self.template.models
        sensor_types = {sensor.get("type") for model in models for sensor in model.iter("sensor")}
        yield sdf.make_system("Physics")
        if "force_torque" in sensor_types:
            yield sdf.make_system("ForceTorque")
        if self.config.camera or sensor_types & _RENDERING_SENSOR_TYPES:
            yield sdf.make_system("Sensors", render_engine="ogre2")
        if self._is_interactive:
            yield from map(sdf.make_system, ("SceneBroadcaster", "UserCommands"))
        elif self.config.gui:
            yield sdf.make_system("SceneBroadcaster")
            yield self._build_gui()

    def _build_ground(self) -> Element:
        x, y, z = self.camera.position
        plane, material = sdf.make_plane(8 * z, 8 * z), sdf.make_material(0.45, 0.47, 0.5)
        pose = (x, y, self.template.ground_height)
        solid = sdf.make_solid("ground", plane, material, pose, sdf.MAX_FRICTION)
        return sdf.make_static_model("ground", *solid)

    def _build_gui(self) -> Element:
        """Omit the play button, because only the trial may step the world."""
        view = self.template.view
        distance = 0.6 * (view.y_max - view.y_min)
        x = min(self.camera.position[0], view.x_min + distance)
        scene = {
            "engine": "ogre2",
            "scene": "scene",
            "camera_pose": (x, view.y_min - distance, 2 * distance, 0, math.pi / 4, math.pi / 2),
            "background_color": (0.8, 0.8, 0.8),
        }
        plugins = {"MinimalScene": scene, "GzSceneManager": {}, "InteractiveViewControl": {}}
        gui = sdf.make_element("gui")
        for name, fields in plugins.items():
            panel = sdf.make_element("gz-gui")
            for value_type, key, value in _DOCKED_PANEL if fields else _HIDDEN_PANEL:
                ElementTree.SubElement(panel, "property", type=value_type, key=key).text = value
            gui.append(
                sdf.make_element("plugin", {"filename": name, "name": name}, panel, **fields)
            )
        return gui


def _select_step_size(max_step_s: float, period_ns: int) -> float:
    """Return the largest physics step up to `max_step_s` that divides the control period."""
    if period_ns % 1_000_000:
        raise InputError(
            "backend: Gazebo's sensors need a control period of whole milliseconds, "
            f"got {period_ns / 1e6:g} ms"
        )
    for step_s in _STEP_SIZES_S:
        if step_s <= max_step_s and period_ns % round(step_s * NANOSECONDS_PER_SECOND) == 0:
            return step_s
    raise InputError(
        f"backend: the stiffness and masses need a Gazebo step of {max_step_s:.1g} s, below the "
        f"minimum of {_STEP_SIZES_S[-1]:g} s; lower the stiffness, or use `fast`"
    )
