import weakref

from ause_ros.core.memory import Buffers


def test_memory_is_reused_only_once_no_view_of_it_is_left():
    buffers = Buffers()
    first = buffers.empty(10, 100)
    address, view = first.ctypes.data, first[3:].T
    assert address % 64 == 0
    del first
    second = buffers.empty(10, 100)
    assert second.ctypes.data != address
    del view
    assert buffers.empty(900).ctypes.data == address


def test_memory_that_is_outgrown_is_given_back():
    buffers = Buffers()
    block = weakref.ref(buffers.empty(2, 50).base.base.obj)
    assert block() is not None
    buffers.empty(1000)
    assert block() is None
