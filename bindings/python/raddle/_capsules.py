"""The capsules in which DLPack and Arrow pass their pointers."""

import ctypes

VERSIONED = b"dltensor_versioned"
LEGACY = b"dltensor"
ARROW_STREAM = b"arrow_array_stream"

# Prototypes of our own, since `ctypes.pythonapi`'s are shared with every other package.
capsule_is = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
