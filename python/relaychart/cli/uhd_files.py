"""What UHD needs on disk before it can find a USB radio. Only files are read: nothing here runs UHD."""

import os
import shutil
import sys
from pathlib import Path

IMAGE_FOLDERS = [Path(prefix, "share/uhd/images") for prefix in (sys.base_prefix, "/usr", "/usr/local")]
RULE_FOLDERS = [Path(top, "udev/rules.d") for top in ("/etc", "/usr/lib", "/lib")]
_FIRMWARE = "usrp_b200_fw.hex"
_FPGA_IMAGES = "usrp_b2*_fpga.bin"
_ETTUS = '"2500"'  # its USB vendor number, as a rule spells it
_PRODUCTS = {"B200, B210": '"0020"', "B200mini": '"0021"', "B205mini": '"0022"'}


def host_tools() -> str:
    if not (downloader := shutil.which("uhd_images_downloader")):
        raise FileNotFoundError("uhd_images_downloader is not on the PATH")
    return downloader


def images() -> str:
    """UHD looks in one folder only: the first of these that exists."""
    named = [Path(each) for each in os.environ.get("UHD_IMAGES_DIR", "").split(os.pathsep) if each]
    folder = next((each for each in [*named, *IMAGE_FOLDERS] if each.is_dir()), None)
    if not folder:
        raise FileNotFoundError("there is no folder of images, so UHD would report no B200 at all")
    boards = sorted(path.name.split("_")[1] for path in folder.glob(_FPGA_IMAGES))
    if not ((folder / _FIRMWARE).is_file() and boards):
        raise FileNotFoundError(
            f"{folder} lacks {_FPGA_IMAGES if (folder / _FIRMWARE).is_file() else _FIRMWARE}"
        )
    return f"firmware, and FPGA images for {', '.join(boards)}, in {folder}"


def udev_rules() -> str:
    files = [path for folder in RULE_FOLDERS for path in folder.glob("*.rules") if os.access(path, os.R_OK)]
    lines = [line for path in files for line in path.read_text(errors="replace").splitlines()]
    rules = "".join(line for line in lines if _ETTUS in line and not line.lstrip().startswith("#"))
    if not rules:
        raise FileNotFoundError("no rule lets a user other than root open a USB radio")
    # Debian 12's rules leave out the B205mini.
    missing = [name for name, number in _PRODUCTS.items() if number not in rules]
    products = ", ".join(name for name in _PRODUCTS if name not in missing)
    return f"for {products or 'vendor 2500'}" + "".join(
        f"; for a {name}, copy a rule with idProduct {_PRODUCTS[name]}" for name in missing if products
    )
