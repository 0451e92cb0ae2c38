// gemmdispatch._core. Its types are in gemmdispatch/_core.pyi.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>

#include "product.h"
#include "shortcut.h"

namespace gd::python {
namespace {

using namespace nb::literals;

gd_activation activation_of(std::optional<std::string_view> name) {
  if (!name) return GD_IDENTITY;
  if (name == "relu") return GD_RELU;
  if (name == "silu") return GD_SILU;
  if (name == "gelu") return GD_GELU;
  if (name == "gelu_tanh") return GD_GELU_TANH;
  invalid("the activation is '" + std::string(*name) + "', not 'relu', 'silu', 'gelu' or 'gelu_tanh'");
}

gd_precision precision_of(std::optional<std::string_view> name) {
  if (!name) return GD_EXACT;
  if (name == "acc=f16") return GD_ACCUMULATE_F16;
  if (name == "tf32") return GD_TF32;
  invalid("the precision is '" + std::string(*name) + "', not 'acc=f16' or 'tf32'");
}

// Binds a function that takes matmul's arguments, and ends by calling `finish` on them.
template <typename Finish>
void define_product(nb::class_<Library>& library, const char* name, Finish finish) {
  const auto any = nb::arg().none();
  library.def(
      name,
      [finish](Library& self, nb::handle a, nb::handle b, nb::handle out, nb::handle dtype, double alpha,
               double beta, nb::handle bias, std::optional<std::string_view> activation, nb::handle row_scale,
               nb::handle column_scale, std::optional<std::string_view> precision, const Context* context,
               const Plan* plan) {
        const Arguments arguments{a,
                                  b,
                                  out,
                                  dtype,
                                  bias,
                                  row_scale,
                                  column_scale,
                                  alpha,
                                  beta,
                                  activation_of(activation),
                                  precision_of(precision),
                                  context};
        return finish(self, arguments, plan);
      },
      any, any, any, any, any, any, any, any, any, any, any, any, any);
}

nb::object linear(Library& library, nb::handle input, nb::handle weight, nb::handle bias,
                  std::optional<std::string_view> activation, bool accumulate_f16, bool transpose) {
  const Arguments arguments{.a = input,
                            .b = weight,
                            .bias = bias,
                            .activation = activation_of(activation),
                            .precision = accumulate_f16 ? GD_ACCUMULATE_F16 : GD_EXACT,
                            .transpose_b = transpose,
                            .is_layer = true};
  return Product(library, arguments).run();
}

bool takes_in_place(const Library& library, nb::handle object) {
  try {
    Array array;
    library.read(object, "", false, array);
    return array.is_addressable();
  } catch (const Unsupported&) {
    return false;
  }
}

gd_context* cpu_context(Library& library, const Context* context) {
  if (context == nullptr) return library.context(Device());
  if (!context->device.is_cpu()) throw Unsupported("only the CPU has packed weights");
  return context->handle.get();
}

Weights pack(Library& library, nb::handle b, nb::handle a_dtype, const Context* context) {
  Array array;
  library.read(b, "b", false, array);
  if (array.dimensions != 2) invalid("b is " + shape_text(array.shape()) + ", not a matrix");
  if (!array.device.is_cpu()) throw Unsupported("only the CPU has packed weights");
  const gd_matrix view = array.matrix(true, true);
  const gd_dtype a_type = a_dtype.is_none() ? array.type : library.type_of(a_dtype);
  gd_context* const handle = cpu_context(library, context);
  gd_weights* weights = nullptr;
  check([&] {
    const nb::gil_scoped_release released;
    return gd_weights_pack(handle, &view, a_type, &weights);
  }());
  return {gemmdispatch::Weights(weights)};
}

Weights map(Library& library, const nb::ndarray<const uint8_t, nb::c_contig, nb::device::cpu>& bytes,
            const Context* context) {
  gd_weights* weights = nullptr;
  check(gd_weights_map(cpu_context(library, context), bytes.data(), bytes.size(), &weights));
  return {gemmdispatch::Weights(weights), nb::ndarray<nb::ro>(bytes)};
}

void define_context(nb::module_& module) {
  nb::class_<Context>(module, "Context", "A device and the tuning results for it.")
      .def(
          "__init__",
          [](Context* self, std::string_view device, const std::optional<std::filesystem::path>& database,
             std::optional<int> threads, const std::optional<std::string>& isa) {
            new (self) Context(
                Device::parse(device),
                {.database = database.value_or(""), .threads = threads.value_or(0), .isa = isa.value_or("")});
          },
          "device"_a = "cpu", nb::kw_only(), "database"_a = nb::none(), "threads"_a = nb::none(),
          "isa"_a = nb::none())
      .def_prop_ro("device", [](const Context& self) { return self.device.name(); })
      .def_prop_ro("hardware", [](const Context& self) { return *self.handle.device_name(); })
      .def("reload", &Context::reload, "Reads the database again.");
}

void define_weights(nb::module_& module) {
  nb::class_<Weights>(module, "Weights", "A right-hand matrix, rearranged once for the CPU's kernels.")
      .def_prop_ro("shape",
                   [](const Weights& self) {
                     const gd_matrix view = self.handle.matrix();
                     return std::pair(view.rows, view.columns);
                   })
      .def("tobytes", [](const Weights& self) {
        auto bytes = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, self.handle.saved_size()));
        if (!bytes.is_valid()) throw nb::python_error();
        check(gd_weights_save(self.handle.get(), const_cast<void*>(bytes.data()), bytes.size()));
        return bytes;
      });
}

}  // namespace
}  // namespace gd::python

NB_MODULE(_core, module) {
  using namespace gd::python;
  // PyTorch's operator table holds our objects past the end of the interpreter.
  nb::set_leak_warnings(false);
  module.attr("version") = gd_version();

  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  const nb::exception<Unsupported> unsupported(module, "UnsupportedError", error);

  define_context(module);
  define_weights(module);
  nb::class_<Plan>(module, "Plan").def("describe", [](const Plan& self) {
    const gd_plan_info info = self.handle.info();
    return nb::make_tuple(info.problem, info.config, info.source, info.reason, info.workspace_bytes,
                          self.device.name());
  });

  const auto any = nb::arg().none();
  nb::class_<Library> library(module, "Library");
  library.def_static("numpy", make_numpy_library)
      .def_static("torch", make_torch_library)
      .def("linear", linear, any, any, any, any, any, any)
      .def(
          "is_watching",
          [](const Library& self, nb::handle x, nb::handle weight, nb::handle bias) {
            return self.is_watching({x, weight, bias});
          },
          any, any, any)
      .def("takes_in_place", takes_in_place, any)
      .def("pack", pack, any, any, any)
      .def("map", map, any, any)
      .def("reload", &Library::reload);
  define_product(library, "multiply", [](Library& self, const Arguments& arguments, const Plan* plan) {
    admit(self, arguments);
    return Product(self, arguments).run(plan);
  });
  define_product(library, "plan", [](Library& self, const Arguments& arguments, const Plan*) {
    return Product(self, arguments).plan();
  });
  module.def("make_shortcut", make_shortcut);
}
