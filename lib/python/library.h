// What a product needs from the library that owns its operands.
#pragma once

#include <map>
#include <memory>
#include <utility>

#include "array.h"
#include "gemmdispatch/gemmdispatch.hpp"

namespace gd::python {

struct Context {
  Context(Device device, gemmdispatch::ContextOptions options);
  void reload() const;

  Device device;
  gemmdispatch::Context handle;
};

// Every method is called with the GIL held.
class Library {
 public:
  virtual ~Library() = default;

  // `name` is the argument's, for messages.
  virtual void read(nb::handle object, const char* name, bool writable, Array& array) const = 0;
  virtual gd_dtype type_of(nb::handle dtype) const = 0;
  // Makes a dense array, and describes it in `array`.
  virtual nb::object allocate(Device device, std::span<const int64_t> shape, gd_dtype type,
                              Array& array) const = 0;

  // Whether the library may want a derivative of a result of these, or is recording its operators. Either way
  // it would miss a call of ours.
  virtual bool is_watching(std::initializer_list<nb::handle> /*operands*/) const { return false; }
  virtual void will_overwrite(nb::handle /*out*/) const {}

  // The context of calls that name none.
  virtual gd_context* context(Device device) = 0;
  virtual void* stream(Device /*device*/) const { return nullptr; }
  virtual bool is_capturing_graph() const { return false; }
  virtual bool allows_tf32() const { return false; }

  // Has the contexts that were opened so far read the database again.
  void reload() const;

 protected:
  // Opens one context for each device and thread count.
  gd_context* shared_context(Device device, int threads = 0, gd_parallel_for parallel_for = nullptr,
                             void* pool = nullptr);

 private:
  std::map<std::pair<int, int>, Context> contexts_;
};

// NumPy's arrays, and any other library's through `__dlpack__`. Results are NumPy's.
std::unique_ptr<Library> make_numpy_library();

// `facts` is the module gemmdispatch.torch._facts. PyTorch is needed neither to build nor to load this file.
std::unique_ptr<Library> make_torch_library(nb::handle facts);

}  // namespace gd::python
