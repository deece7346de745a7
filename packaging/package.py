#!/usr/bin/env python3
"""Builds Tandem's packages. This is pip's build backend, and as a command it makes the wheel or the archive."""

from __future__ import annotations

import argparse
import base64
import hashlib
import io
import json
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NAME = "tandem"
LIBRARIES = ["libtandem_core.so", "libtandem_icd_cpu.so", "libtandem_icd_fpga_emu.so"]
LICENCES = ["LICENSE-APACHE", "LICENSE-MIT"]

# A wheel cannot hold links.
TOOL_SCRIPT = '#!/bin/sh\nexec "$(dirname "$(readlink -f "$0")")/tandem" {} "$@"\n'

# Contents by path.
Files = dict[str, bytes]


def cargo(*args: str) -> bytes:
    try:
        return subprocess.run(["cargo", *args, "--locked"], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    except FileNotFoundError:
        sys.exit("Building Tandem needs Rust, but there is no `cargo` on the PATH: see https://rustup.rs")
    except subprocess.CalledProcessError:
        sys.exit(f"`cargo {args[0]}` failed; its message above says why")


def workspace() -> tuple[str, Path]:
    """The release, and the folder that Cargo builds in."""
    facts = json.loads(cargo("metadata", "--no-deps", "--format-version=1"))
    return facts["packages"][0]["version"], Path(facts["target_directory"])


def stripped(binary: Path) -> bytes:
    """Symbols are a sixth of the size. `strip` comes with the linker that Rust needs."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["strip", "-o", f"{folder}/copy", binary], check=True)
        return Path(folder, "copy").read_bytes()


def build() -> Files:
    """The files of a prefix."""
    crates = ["tandem-launcher", "tandem-icd", "tandem-shim-cpu", "tandem-shim-fpga-emu"]
    cargo("build", "--release", "--features=tandem-icd/command", *(f"--package={crate}" for crate in crates))
    built = workspace()[1] / "release"
    return {
        "bin/tandem": stripped(built / "tandem-launcher"),
        **{f"bin/{tool}": TOOL_SCRIPT.format(tool).encode() for tool in ("aoc", "aocl")},
        **{f"lib/{library}": stripped(built / library) for library in LIBRARIES},
    }


def mode(path: str) -> int:
    return 0o755 if Path(path).parent.name in ("bin", "scripts", "lib") else 0o644


def metadata() -> bytes:
    fields = {
        "Metadata-Version": "2.1",
        "Name": NAME,
        "Version": workspace()[0],
        "Summary": "An OpenCL 3.0 runtime with a CPU device and an FPGA emulator",
        "License": "MIT OR Apache-2.0",
        "Description-Content-Type": "text/markdown",
    }
    header = "".join(f"{name}: {value}\n" for name, value in fields.items())
    return f"{header}\n".encode() + (ROOT / "README.md").read_bytes()


def platform_tag(files: Files) -> str:
    """Names the newest version of the C library that the code needs."""
    minors = [int(minor) for contents in files.values() for minor in re.findall(rb"\0GLIBC_2\.(\d+)", contents)]
    return f"manylinux_2_{max(minors)}_{platform.machine()}" if minors else f"linux_{platform.machine()}"


def record(path: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(contents)}\n"


def write_tar(path: Path, files: Files) -> str:
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for name, contents in files.items():
            entry = tarfile.TarInfo(f"{path.name.removesuffix('.tar.gz')}/{name}")
            entry.size, entry.mtime = len(contents), int(time.time())
            entry.mode = 0o755 if contents.startswith(b"#!") else mode(name)
            archive.addfile(entry, io.BytesIO(contents))
    return path.name


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    built, release = build(), f"{NAME}-{workspace()[0]}"
    tag, info = f"py3-none-{platform_tag(built)}", f"{release}.dist-info"
    files = {
        f"{release}.data/{path.replace('bin/', 'scripts/').replace('lib/', 'data/lib/')}": contents
        for path, contents in built.items()
    }
    files |= {f"{info}/{licence}": (ROOT / licence).read_bytes() for licence in LICENCES}
    files[f"{info}/METADATA"] = metadata()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: {NAME}\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    files[f"{info}/RECORD"] = ("".join(record(*file) for file in files.items()) + f"{info}/RECORD,,\n").encode()
    path = Path(wheel_directory) / f"{release}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, contents in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100000 | mode(name)) << 16
            wheel.writestr(entry, contents, zipfile.ZIP_DEFLATED)
    return path.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    files = {name: (ROOT / name).read_bytes() for name in listed.split("\0") if name}
    return write_tar(Path(sdist_directory) / f"{NAME}-{workspace()[0]}.tar.gz", files | {"PKG-INFO": metadata()})


def build_archive(directory: str) -> str:
    """Works wherever it is unpacked."""
    papers = [ROOT / name for name in ("README.md", "CHANGELOG.md", *LICENCES)]
    papers += [path for folder in ("docs", "examples") for path in sorted((ROOT / folder).rglob("*")) if path.is_file()]
    files = build() | {f"share/doc/{NAME}/{path.relative_to(ROOT)}": path.read_bytes() for path in papers}
    return write_tar(Path(directory) / f"{NAME}-{workspace()[0]}-linux-{platform.machine()}.tar.gz", files)


def main() -> None:
    parser = argparse.ArgumentParser(description="Builds a package of Tandem, and prints its path.")
    parser.add_argument("kind", choices=["wheel", "archive"])
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "target/packages")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    print(args.folder / (build_wheel if args.kind == "wheel" else build_archive)(str(args.folder)))


if __name__ == "__main__":
    main()
