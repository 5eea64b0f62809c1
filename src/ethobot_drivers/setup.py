from pathlib import Path

from setuptools import find_packages, setup

NAME = "ethobot_drivers"

setup(
    name=NAME,
    version="0.1.0",
    packages=find_packages(),
    package_data={NAME: ["py.typed", "*.xml", "firmware/Makefile", "firmware/*/*.ino"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/config", [str(path) for path in Path("config").iterdir()]),
        (f"lib/{NAME}", [str(path) for path in Path("libexec").iterdir()]),
    ],
    extras_require={"test": ["pytest"]},
)
