from glob import glob

from setuptools import find_packages, setup

setup(
    name="ause_ros",
    version="0.2.0",
    description="LiDAR segmentation with per-point uncertainty, and per-class AUSE, for ROS 2",
    license="Apache-2.0 (code); CC-BY-NC-SA-4.0 (the starter model: non-commercial use only)",
    python_requires=">=3.10",
    packages=find_packages(include=["ause_ros*"]),
    package_data={
        "ause_ros": ["py.typed"],
        "ause_ros.core": ["class_sets/*.yaml"],
        "ause_ros.report": ["templates/*"],
        "ause_ros.ros": ["profiles/*.xml"],
        "ause_ros.segmentation": ["starter.safetensors"],
        "ause_ros.training": ["recipes/*.yaml"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/ause_ros"]),
        ("share/ause_ros", ["package.xml"]),
        ("share/ause_ros/launch", glob("launch/*.launch.py")),
        ("share/ause_ros/config", glob("config/*")),
    ],
    install_requires=[
        "jinja2>=3",
        "llvmlite>=0.40,<0.51",
        "lz4",
        "mcap>=1.1",
        "msgspec>=0.18",
        # The kernels use private parts of numba and torch, hence the upper bounds.
        "numba>=0.57,!=0.58.0,<0.69",  # 0.58.0 declares support for NumPy 1.21, but fails to import with it
        "numpy>=1.21",
        "pillow>=10.1",
        "pointcloud2>=0.6; python_version >= '3.11'",
        "pointcloud2==0.2.3; python_version < '3.11'",  # the last that imports with NumPy 1.21
        "pypcd4>=1.1",
        "pyyaml",
        "rich>=13",
        "rosbags>=0.10",
        "safetensors>=0.4",
        "scipy",
        "torch>=2.1,<2.14",
        "trimesh>=4",
        "typer>=0.12.4",
        "zstandard",
    ],
    extras_require={
        "dask": ["distributed"],
        "onnx": ["onnx>=1.14", "onnxruntime>=1.16"],
        # For a machine with no ROS. Never install this extra on top of one.
        "ros": [
            "ros-rclpy[fastrtps]==9.1.2",
            "ros-diagnostic-msgs",
            "ros-nav-msgs",
            "ros-sensor-msgs",
            "ros-std-srvs",
            "ros-visualization-msgs",
            "cv-bridge",
            "numpy<2.3",
            "opencv-python-headless<5",
        ],
        "test": ["distributed", "hypothesis", "onnx>=1.14", "onnxruntime>=1.16", "pytest", "selenium"],
    },
    entry_points={
        "console_scripts": [
            "ause = ause_ros.cli.main:main",
            "monitor = ause_ros.ros.monitor_node:main",
            "segmenter = ause_ros.ros.segmenter_node:main",
        ]
    },
)
