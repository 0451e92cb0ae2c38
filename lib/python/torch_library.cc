// PyTorch through two stable C interfaces: DLPack's exchange table, which describes a tensor without running
// any Python, and libtorch's own parallel loop.
#include <algorithm>

#include "library.h"

namespace gd::python {
namespace {

// DLPackExchangeAPI, as of DLPack 1.3. Each function returns 0, or else sets a Python error.
struct Exchange {
  uint32_t major_version, minor_version;
  const void* previous;
  const void* owning_conversions[3];
  int (*describe)(void* object, nb::dlpack::dltensor* tensor);
  int (*current_stream)(int32_t device_type, int32_t device_index, void** stream);
};

using RangeTask = void (*)(int64_t begin, int64_t end, void* argument);
using TorchParallelFor = int32_t (*)(int64_t begin, int64_t end, int64_t grain, RangeTask, void* argument);
using TorchThreadCount = int32_t (*)(uint32_t* count);

// A gd_parallel_for whose pool is torch_parallel_for itself.
void run_on_torch_threads(void* pool, int64_t count, void (*task)(void*, int64_t), void* argument) {
  std::pair job(task, argument);
  const RangeTask run_range = [](int64_t begin, int64_t end, void* erased) {
    const auto [task, argument] = *static_cast<decltype(job)*>(erased);
    for (int64_t i = begin; i < end; ++i) task(argument, i);
  };
  reinterpret_cast<TorchParallelFor>(pool)(0, count, 1, run_range, &job);
}

void* address(nb::handle integer) { return reinterpret_cast<void*>(nb::cast<uintptr_t>(integer)); }

// Without nanobind's handling of arguments, which takes as long as these functions do.
template <typename... Objects>
nb::object call(nb::handle function, const Objects&... objects) {
  const std::array<PyObject*, sizeof...(objects)> arguments{objects.ptr()...};
  nb::object result =
      nb::steal(PyObject_Vectorcall(function.ptr(), arguments.data(), arguments.size(), nullptr));
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

nb::object interned(const char* text) { return nb::steal(PyUnicode_InternFromString(text)); }

nb::object tuple_of(std::span<const int64_t> values) {
  nb::object tuple = nb::steal(PyTuple_New(values.size()));
  if (!tuple.is_valid()) throw nb::python_error();
  for (size_t i = 0; i < values.size(); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, nb::int_(values[i]).release().ptr());
  return tuple;
}

class TorchLibrary final : public Library {
 public:
  explicit TorchLibrary(nb::handle facts)
      : exchange_(*static_cast<const Exchange*>(nb::cast<nb::capsule>(facts.attr("EXCHANGE")).data())),
        parallel_for_(address(facts.attr("PARALLEL_FOR"))),
        thread_count_(reinterpret_cast<TorchThreadCount>(address(facts.attr("THREAD_COUNT")))),
        tensor_(facts.attr("Tensor")),
        parameter_(facts.attr("Parameter")),
        dtypes_(facts.attr("DTYPES")),
        empty_on_cpu_(facts.attr("empty_on_cpu")),
        empty_on_cuda_(facts.attr("empty_on_cuda")),
        is_neg_(tensor_.attr("is_neg")),
        is_capturing_graph_(facts.attr("is_capturing_graph")),
        allows_tf32_(facts.attr("allows_tf32")),
        is_grad_enabled_(facts.attr("is_grad_enabled")),
        forward_ad_(facts.attr("forward_ad")),
        watchers_(facts.attr("WATCHERS")),
        increment_versions_(facts.attr("increment_versions")) {
    if (exchange_.major_version != 1) throw Error("this PyTorch has a DLPack version other than 1");
  }

  void read(nb::handle object, const char* name, bool /*writable*/, Array& array) const override {
    // A subclass may mean anything by its storage.
    if (!object.type().is(tensor_) && !object.type().is(parameter_)) {
      throw Unsupported(std::string(name) + " is a " + nb::inst_name(object).c_str() +
                        ", not a plain tensor");
    }
    describe(object, name, array);
    if (call(is_neg_, object).is(Py_True)) throw Unsupported(std::string(name) + " is a lazily negated view");
  }

  gd_dtype type_of(nb::handle dtype) const override {
    for (size_t i = 0; i < dtypes_.size(); ++i) {
      if (dtype.is(dtypes_[i])) return static_cast<gd_dtype>(i);
    }
    throw Unsupported(std::string("no kernel takes the type ") + nb::str(dtype).c_str());
  }

  nb::object allocate(Device device, std::span<const int64_t> shape, gd_dtype type,
                      Array& array) const override {
    std::array<int64_t, kMaxDimensions> strides;
    for (int64_t i = std::ssize(shape) - 1, stride = 1; i >= 0; --i) {
      strides[i] = stride;
      stride *= std::max<int64_t>(shape[i], 1);
    }
    const nb::object sizes = tuple_of(shape), steps = tuple_of({strides.data(), shape.size()});
    const nb::object dtype = dtypes_[static_cast<int>(type)];
    nb::object result = device.is_cpu() ? call(empty_on_cpu_, sizes, steps, dtype)
                                        : empty_on_cuda_(sizes, steps, dtype, device.cuda_index);
    describe(result, "the result", array);
    return result;
  }

  bool is_watching(std::initializer_list<nb::handle> operands) const override {
    const auto requires_grad = [&](nb::handle operand) {
      return is_tensor(operand) && nb::getattr(operand, requires_grad_).is(Py_True);
    };
    if (call(is_grad_enabled_).is(Py_True) && std::ranges::any_of(operands, requires_grad)) return true;
    for (const nb::handle watcher : watchers_) {
      if (PyObject_IsTrue(call(watcher).ptr()) != 0) return true;
    }
    return PyLong_AsLong(nb::getattr(forward_ad_, current_level_).ptr()) >= 0;
  }

  // So that a backward pass which saved it objects.
  void will_overwrite(nb::handle out) const override {
    if (is_tensor(out)) call(increment_versions_, nb::make_tuple(out));
  }

  gd_context* context(Device device) override {
    if (!device.is_cpu()) return shared_context(device);
    uint32_t threads = 1;
    thread_count_(&threads);
    return shared_context(device, threads, run_on_torch_threads, parallel_for_);
  }

  void* stream(Device device) const override {
    void* stream = nullptr;
    if (exchange_.current_stream(nb::device::cuda::value, device.cuda_index, &stream) != 0) {
      throw nb::python_error();
    }
    return stream;
  }

  bool is_capturing_graph() const override { return is_capturing_graph_().is(Py_True); }
  bool allows_tf32() const override { return allows_tf32_().is(Py_True); }

 private:
  bool is_tensor(nb::handle object) const {
    return !object.is_none() &&
           PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(tensor_.ptr()));
  }

  void describe(nb::handle object, const char* name, Array& array) const {
    nb::dlpack::dltensor tensor;
    if (exchange_.describe(object.ptr(), &tensor) != 0) {
      const nb::python_error cause;
      throw Unsupported(std::string(name) +
                        " is not a strided tensor in memory: " + nb::str(cause.value()).c_str());
    }
    array.assign(tensor, name);
  }

  const Exchange& exchange_;
  void* parallel_for_;
  TorchThreadCount thread_count_;
  nb::object tensor_, parameter_;
  nb::tuple dtypes_;
  nb::object empty_on_cpu_, empty_on_cuda_, is_neg_, is_capturing_graph_, allows_tf32_;
  nb::object is_grad_enabled_, forward_ad_;
  nb::tuple watchers_;
  nb::object increment_versions_;
  nb::object requires_grad_ = interned("requires_grad"), current_level_ = interned("_current_level");
};

}  // namespace

std::unique_ptr<Library> make_torch_library(nb::handle facts) {
  return std::make_unique<TorchLibrary>(facts);
}

}  // namespace gd::python
