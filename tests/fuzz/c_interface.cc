// Any arguments at all, so long as each pointer leads to as much memory as its view claims.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/kinds.h"
#include "fuzz/targets.h"
#include "gemmdispatch/gemmdispatch.h"

namespace gd::fuzz {
namespace {

constexpr double kMaxElements = 1 << 15;

// Zeros, which are all that is left when the input runs out, give valid arguments.
class Arguments {
 public:
  explicit Arguments(std::string_view input) : rest_(input) {}

  uint8_t byte() {
    const uint8_t taken = rest_.empty() ? 0 : rest_.front();
    rest_.remove_prefix(rest_.empty() ? 0 : 1);
    return taken;
  }

  // Mostly small, and else next to a power of two, of either sign.
  int64_t number() {
    const uint8_t first = byte();
    if (first < 192) return first % 48;
    const uint8_t second = byte();
    const uint64_t size = (uint64_t{1} << (first % 64)) + second % 3 - 1;
    return static_cast<int64_t>(second >= 224 ? 0 - size : size);
  }

  template <typename Field>
  void sometimes_change(Field& field) {
    if (byte() >= 240) field = static_cast<Field>(number());
  }

  double factor() {
    constexpr double kFactors[] = {1, 0, -2, 0.5, 3e9, 1e300, INFINITY, NAN};
    return kFactors[byte() % std::size(kFactors)];
  }

  gd_matrix view(int32_t type, int64_t rows, int64_t columns, int64_t batch) {
    gd_matrix matrix = (byte() % 2 == 0 ? gd_row_major : gd_column_major)(nullptr, GD_F32, rows, columns);
    matrix.type = type;
    matrix.batch = batch;
    __builtin_mul_overflow(rows, columns, &matrix.batch_stride);
    for (int64_t* field : {&matrix.rows, &matrix.columns, &matrix.row_stride, &matrix.column_stride,
                           &matrix.batch, &matrix.batch_stride})
      sometimes_change(*field);
    sometimes_change(matrix.type);
    sometimes_change(matrix.size);
    sometimes_change(matrix.packing);
    return matrix;
  }

  // Null, misaligned, or no more than is needed, so that a sanitizer sees any byte beyond.
  void* memory(double elements, int32_t type) {
    fits_ &= elements <= kMaxElements;
    const uint8_t kind = byte();
    if (!fits_ || kind == 255) return nullptr;
    const int skew = kind == 254 ? 1 : 0;
    const auto bytes = static_cast<size_t>(std::max(elements, 0.0)) * size_of(static_cast<DType>(type));
    return buffers_.emplace_back(bytes + skew, '\1').data() + skew;
  }

  void give_memory(gd_matrix& view) {
    const auto reach = [](double count, double stride) { return (count - 1) * std::abs(stride); };
    const bool empty = view.rows <= 0 || view.columns <= 0 || view.batch <= 0;
    view.data =
        memory(empty ? 0
                     : 1 + reach(view.rows, view.row_stride) + reach(view.columns, view.column_stride) +
                           reach(view.batch, view.batch_stride),
               view.type);
  }

  // Whether every view so far has its memory.
  bool fits() const { return fits_; }

 private:
  std::string_view rest_;
  std::vector<std::vector<char>> buffers_;
  bool fits_ = true;
};

bool succeeded(gd_status status) {
  require(status == GD_OK || status == GD_INVALID_ARGUMENT || status == GD_UNSUPPORTED, gd_last_error());
  require(status == GD_OK || *gd_last_error() != '\0', "a failure has a message");
  return status == GD_OK;
}

gd_context* context(bool portable) {
  const auto create = [](const char* isa) {
    const gd_context_options options{
        .size = sizeof options, .flags = GD_NO_DATABASE, .threads = 2, .isa = isa};
    gd_context* made = nullptr;
    require(gd_context_create(&options, &made) == GD_OK, gd_last_error());
    return made;
  };
  static gd_context* const contexts[] = {create(nullptr), create("portable")};
  return contexts[portable ? 1 : 0];
}

// Packs B, saves it, perhaps damages the bytes, and takes them back.
gd_weights* through_a_file(gd_context* device, const gd_matrix& b, int32_t a_type, Arguments& arguments,
                           std::vector<char>& saved) {
  gd_weights* weights = nullptr;
  if (!succeeded(gd_weights_pack(device, &b, a_type, &weights))) return nullptr;
  saved.resize(gd_weights_saved_size(weights));
  require(gd_weights_save(weights, saved.data(), saved.size()) == GD_OK, gd_last_error());
  gd_weights_destroy(weights);
  while (arguments.byte() >= 192)
    saved[arguments.byte() * 2 % saved.size()] ^= static_cast<char>(arguments.byte());
  size_t size = saved.size();
  arguments.sometimes_change(size);
  succeeded(gd_weights_map(device, saved.data(), std::min(size, saved.size()), &weights));
  return weights;
}

}  // namespace

void call_c_interface(std::string_view input) {
  Arguments arguments(input);
  gd_context* const device = context(arguments.byte() % 2 == 0);
  const int64_t m = arguments.number(), n = arguments.number(), k = arguments.number();
  const int64_t batch = arguments.byte() % 2 == 0 ? 1 : arguments.number();
  const int32_t a_type = arguments.byte() % (GD_E5M2 + 1);
  const auto other_type = [&] { return (a_type + arguments.byte()) % (GD_E5M2 + 1); };
  gd_matrix a = arguments.view(a_type, m, k, batch), b = arguments.view(other_type(), k, n, batch),
            c = arguments.view(other_type(), m, n, batch);
  const double alpha = arguments.factor(), beta = arguments.factor();
  gd_options options{.size = sizeof options};
  for (int32_t* field : {&options.activation, &options.bias_axis, &options.precision})
    arguments.sometimes_change(*field);
  arguments.sometimes_change(options.size);

  // Planning reads no operand, so it may meet any size.
  gd_plan* plan = nullptr;
  if (succeeded(gd_plan_create(device, &a, &b, beta, &c, &options, &plan))) {
    gd_plan_info info{.size = sizeof info};
    require(gd_plan_describe(plan, &info) == GD_OK, gd_last_error());
  }

  for (gd_matrix* view : {&a, &b, &c}) arguments.give_memory(*view);
  const uint8_t extras = arguments.byte();
  if (extras & 1)
    options.bias = arguments.memory(options.bias_axis == GD_BIAS_PER_ROW ? c.rows : c.columns, c.type);
  if (extras & 2) options.row_scale = static_cast<float*>(arguments.memory(c.rows, GD_F32));
  if (extras & 4) options.column_scale = static_cast<float*>(arguments.memory(c.columns, GD_F32));
  if (arguments.fits()) {
    if (plan != nullptr)
      succeeded(gd_plan_run(plan, alpha, a.data, b.data, beta, const_cast<void*>(c.data), &options));
    std::vector<char> saved;
    gd_weights* weights = extras & 8 ? through_a_file(device, b, a.type, arguments, saved) : nullptr;
    if (weights != nullptr) b = gd_weights_matrix(weights);
    succeeded(gd_gemm(device, alpha, &a, &b, beta, &c, &options));
    gd_weights_destroy(weights);
  }
  gd_plan_destroy(plan);
}

}  // namespace gd::fuzz
