#pragma once

#include "library.h"

namespace gd::python {

// The function `matmul`. It computes matmul(a, b) and matmul(a, b, out) itself, since entering a Python
// function with nine keyword arguments takes longer than a small product. Any other call, and any that fails,
// goes to `general`. `libraries` maps the type of `a` to its Library. To be called once.
nb::object make_shortcut(nb::handle general, nb::handle libraries, const std::string& documentation);

}  // namespace gd::python
