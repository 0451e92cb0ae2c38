#include "shortcut.h"

#include <cstring>

#include "product.h"

namespace gd::python {
namespace {

// They last as long as the process.
nb::handle general_matmul, library_by_type;

PyObject* matmul(PyObject* /*self*/, PyObject* const* given, Py_ssize_t count, PyObject* keywords) {
  const bool is_plain = keywords == nullptr && (count == 2 || count == 3);
  if (PyObject* const found =
          is_plain ? PyDict_GetItem(library_by_type.ptr(), nb::handle(given[0]).type().ptr()) : nullptr) {
    try {
      Library& library = *nb::inst_ptr<Library>(found);
      const Arguments arguments{.a = given[0], .b = given[1], .out = count == 3 ? given[2] : Py_None};
      admit(library, arguments);
      return Product(library, arguments).run().release().ptr();
    } catch (nb::python_error& error) {
      error.restore();
      return nullptr;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the general call converts, or raises
    }
  }
  return PyObject_Vectorcall(general_matmul.ptr(), given, count, keywords);
}

}  // namespace

nb::object make_shortcut(nb::handle general, nb::handle libraries, const std::string& documentation) {
  general_matmul = general.inc_ref();
  library_by_type = libraries.inc_ref();
  static PyMethodDef definition{"matmul", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(matmul)),
                                METH_FASTCALL | METH_KEYWORDS, strdup(documentation.c_str())};
  nb::object function = nb::steal(PyCFunction_NewEx(&definition, nullptr, general.attr("__module__").ptr()));
  if (!function.is_valid()) throw nb::python_error();
  return function;
}

}  // namespace gd::python
