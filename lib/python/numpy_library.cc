// Through NumPy's C interface, since the buffer protocol alone would take half a microsecond a call.
#include "library.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>

namespace gd::python {
namespace {

// In the order of gd_dtype. NumPy has no bfloat16 and no 8-bit floats.
constexpr int kTypeNumbers[] = {NPY_FLOAT32, NPY_FLOAT64, NPY_FLOAT16, -1, NPY_INT8,
                                NPY_UINT8,   NPY_INT32,   -1,          -1};

gd_dtype type_from(PyArray_Descr* descriptor) {
  const int* found = std::find(std::begin(kTypeNumbers), std::end(kTypeNumbers), descriptor->type_num);
  if (found == std::end(kTypeNumbers) || !PyArray_ISNBO(descriptor->byteorder)) {
    const nb::handle dtype(reinterpret_cast<PyObject*>(descriptor));
    throw Unsupported(std::string("no kernel takes the type ") + nb::str(dtype).c_str());
  }
  return static_cast<gd_dtype>(found - kTypeNumbers);
}

void read_dlpack(nb::handle object, const char* name, bool writable, Array& array) {
  // DLPack cannot say that a PyTorch view stands for the negative of its memory.
  if (nb::hasattr(object, "is_neg") && object.attr("is_neg")().is(Py_True))
    throw Unsupported(std::string(name) + " is a lazily negated view");
  nb::ndarray<> target;
  if (!(writable ? nb::try_cast(object, target, false) : nb::try_cast(object, array.lease, false))) {
    throw Unsupported(std::string(name) + (writable ? " is not a writable array" : " is not an array"));
  }
  if (writable) array.lease = nb::ndarray<nb::ro>(target);
  const auto& lease = array.lease;
  array.assign({.data = const_cast<void*>(lease.data()),
                .device = {lease.device_type(), lease.device_id()},
                .ndim = static_cast<int32_t>(lease.ndim()),
                .dtype = lease.dtype(),
                .shape = const_cast<int64_t*>(lease.shape_ptr()),
                .strides = const_cast<int64_t*>(lease.stride_ptr())},
               name);
}

class NumpyLibrary final : public Library {
 public:
  void read(nb::handle object, const char* name, bool writable, Array& array) const override {
    if (!PyArray_Check(object.ptr())) return read_dlpack(object, name, writable, array);
    auto* source = reinterpret_cast<PyArrayObject*>(object.ptr());
    if (writable && !PyArray_ISWRITEABLE(source)) invalid(std::string(name) + " is read-only");
    array.type = type_from(PyArray_DESCR(source));
    if (!PyArray_ISALIGNED(source)) throw Unsupported(std::string(name) + " is not aligned to its elements");
    array.data = PyArray_DATA(source);
    array.dimensions = PyArray_NDIM(source);
    const int element = size_of(array.type);
    for (int i = 0; i < array.dimensions; ++i) {
      array.sizes[i] = PyArray_DIM(source, i);
      array.strides[i] = PyArray_STRIDE(source, i) / element;
    }
  }

  gd_dtype type_of(nb::handle dtype) const override {
    PyArray_Descr* descriptor = nullptr;
    if (PyArray_DescrConverter(dtype.ptr(), &descriptor) == NPY_FAIL) throw nb::python_error();
    const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(descriptor));
    return type_from(descriptor);
  }

  nb::object allocate(Device device, std::span<const int64_t> shape, gd_dtype type,
                      Array& array) const override {
    if (!device.is_cpu() || kTypeNumbers[type] < 0) {
      invalid(std::string("NumPy cannot hold a result of ") + name_of(type) + " on " + device.name() +
              ": pass an array as `out`");
    }
    nb::object result = nb::steal(PyArray_SimpleNew(shape.size(), shape.data(), kTypeNumbers[type]));
    if (!result.is_valid()) throw nb::python_error();
    read(result, "the result", true, array);
    return result;
  }

  gd_context* context(Device device) override { return shared_context(device); }
};

}  // namespace

std::unique_ptr<Library> make_numpy_library() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  return std::make_unique<NumpyLibrary>();
}

}  // namespace gd::python
