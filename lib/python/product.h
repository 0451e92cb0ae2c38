// Turns one product of N-dimensional arrays, under NumPy's rules, into as few gd_gemm calls as it can.
#pragma once

#include <array>
#include <vector>

#include "library.h"

namespace gd::python {

struct Weights {
  gemmdispatch::Weights handle;
  nb::ndarray<nb::ro> mapped;  // the bytes that `handle` reads in place, if any
};

// An absent object is None.
struct Arguments {
  nb::handle a, b;
  nb::handle out = Py_None, dtype = Py_None;
  nb::handle bias = Py_None, row_scale = Py_None, column_scale = Py_None;
  double alpha = 1, beta = 0;
  gd_activation activation = GD_IDENTITY;
  gd_precision precision = GD_EXACT;
  const Context* context = nullptr;
  bool transpose_b = false;  // packed weights are never transposed
  bool is_layer = false;     // B is one matrix, and of A's type unless it is packed
};

// Tells the library of a matmul that is about to run, and raises if it must not.
void admit(const Library& library, const Arguments& arguments);

struct Plan {
  gemmdispatch::Plan handle;
  Device device;
  std::array<gd_matrix, 3> views;
};

class Product {
 public:
  // Checks the operands, and allocates the result unless it is given.
  Product(Library& library, const Arguments& arguments);

  Plan plan() const;
  nb::object run(const Plan* plan = nullptr);

 private:
  // A dimension of the batch, with the strides of A, B and C along it.
  struct Axis {
    int64_t size;
    std::array<int64_t, 3> strides;
  };

  void read_inputs();
  void prepare_result();
  const void* read_vector(nb::handle object, const char* name, int64_t length, gd_dtype type, Array& vector);
  void check_operand(const Array& operand, const char* name) const;
  void flatten_batch();
  bool fold_into_rows(const Axis& axis);
  nb::object supply_workspace(const Plan* plan);
  gd_status run_loops(const Plan* plan, size_t depth, std::array<gd_matrix, 3> views) const;

  Library& library_;
  const Arguments& arguments_;
  Array a_, b_, c_, bias_, row_scale_, column_scale_;
  nb::object result_;
  gd_context* context_ = nullptr;
  std::array<gd_matrix, 3> views_;
  gd_options options_{.size = sizeof(gd_options)};
  std::vector<Axis> loops_;  // what is left of the batch after the views have taken all that they can
};

}  // namespace gd::python
