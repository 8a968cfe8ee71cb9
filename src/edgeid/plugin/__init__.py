"""What a plugin is written against.

The classes live in one module for each kind (`extractor`, `classifier`, `source`, `sink`), so that
a plugin imports only the libraries that its kind needs.
"""

from edgeid.plugin.hooks import Factories, hookimpl

__all__ = ["Factories", "hookimpl"]
