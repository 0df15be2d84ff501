"""The messages of `v1/whyword.proto`, built at run time from its descriptors.

Generated code would refuse any protobuf runtime older than its compiler. The pool is our own, so a program may
also import stubs that it has generated from the same file.
"""

import functools
from importlib.resources import files
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, struct_pb2

PACKAGE = "whyword.v1"
SERVICE = f"{PACKAGE}.Whyword"


def new_pool() -> Any:
    """A descriptor pool that holds the service and what it imports."""
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(struct_pb2.DESCRIPTOR.serialized_pb)
    compiled = files("whyword.rpc").joinpath("v1", "whyword.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.Add(file)
    return pool


POOL = new_pool()


@functools.cache
def message_class(name: str) -> Any:
    """The class of the message with that name, such as `Explanation`."""
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"{PACKAGE}.{name}"))
