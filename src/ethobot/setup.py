from pathlib import Path

from setuptools import find_packages, setup

NAME = "ethobot"

setup(
    name=NAME,
    version="0.1.0",
    packages=find_packages(),
    package_data={NAME: ["py.typed", "runtime/*.rviz"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", [str(path) for path in Path("launch").glob("*.launch.py")]),
        (f"lib/{NAME}", ["libexec/ethobot"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={"console_scripts": ["ethobot = ethobot.cli.main:main"]},
)
