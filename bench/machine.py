"""What the figures were measured on."""

import platform
import tempfile
from importlib.metadata import distributions, version
from pathlib import Path

import psutil

PACKAGES = ["leastwise", "mcp", "cedarpy", "agent-governance-toolkit-core", "pycasbin", "fastmcp"]
MCP_PROXY_ENVIRONMENT = Path(__file__).parents[1] / ".venv-mcp-proxy"


def describe() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return "\n".join(
        [
            f"Hardware  {_processor()}, {psutil.cpu_count()} cores, {memory:.0f} GiB",
            f"System    {platform.system()} {platform.machine()}, "
            f"{platform.python_implementation()} {platform.python_version()}, "
            f"audit record on {_temporary_file_system()}, load {psutil.getloadavg()[0]:.2f}",
            "Versions  " + ", ".join(_versions()),
            "Figures are medians of interleaved rounds. Against a peer, a ratio above 1 is in Leastwise's favour.",
        ]
    )


def _versions() -> list[str]:
    elsewhere = [str(folder) for folder in MCP_PROXY_ENVIRONMENT.glob("lib/*/site-packages")]
    apart = [f"mcp-proxy {found.version}" for found in distributions(name="mcp-proxy", path=elsewhere)]
    return [f"{name} {version(name)}" for name in PACKAGES] + apart


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or "unknown processor"


def _temporary_file_system() -> str:
    """Worth stating because a sync costs nothing on tmpfs."""
    folder = Path(tempfile.gettempdir()).resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    return max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype
