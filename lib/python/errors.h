// The C interface's failures, as the exceptions that nanobind hands to Python.
#pragma once

#include <nanobind/nanobind.h>

#include <stdexcept>
#include <string>

#include "gemmdispatch/gemmdispatch.h"

namespace gd::python {

namespace nb = nanobind;

// A device or a database has failed.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// No kernel takes the operands as they are. The Python side may convert them and try again.
struct Unsupported : Error {
  using Error::Error;
};

[[noreturn]] inline void invalid(const std::string& message) { throw std::invalid_argument(message); }

inline void check(gd_status status) {
  switch (status) {
    case GD_OK:
      return;
    case GD_INVALID_ARGUMENT:
      invalid(gd_last_error());
    case GD_UNSUPPORTED:
      throw Unsupported(gd_last_error());
    case GD_OUT_OF_MEMORY:
      PyErr_SetString(PyExc_MemoryError, gd_last_error());
      throw nb::python_error();
    default:
      throw Error(gd_last_error());
  }
}

}  // namespace gd::python
