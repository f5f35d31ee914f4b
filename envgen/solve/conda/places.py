"""The channel behind each conda package, as this machine reaches it."""

from urllib.parse import quote

from envgen.manifest.model import Target
from envgen.matrix.model import Matrix
from envgen.net.channels import SUBDIRS, channel_place
from envgen.net.http import Place
from envgen.solve.solution import CondaPin


def subdir_of(target: Target) -> str:
    """The target's platform in conda's words: `linux-64`."""
    return SUBDIRS[target.host.platform]


def place_of_channel(channel: str, matrix: Matrix) -> Place:
    sources = (source.name for source in matrix.sources.values() if source.channel == channel)
    return channel_place(channel, next(sources, ""))


def place_of(pin: CondaPin, target: Target) -> Place:
    return place_of_channel(pin.channel, target.matrix)


def path_of(pin: CondaPin) -> str:
    """Below its channel's address."""
    return f"{pin.subdir}/{quote(pin.filename, safe='+!')}"


def file_url(pin: CondaPin, target: Target) -> str:
    """Where this machine can download the package. It may hold a login."""
    return f"{place_of(pin, target).url}/{path_of(pin)}"
