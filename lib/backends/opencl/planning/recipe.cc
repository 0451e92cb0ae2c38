#include "backends/opencl/planning/recipe.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "backends/opencl/planning/layout.h"
#include "core/arithmetic.h"
#include "core/status.h"

namespace gd::opencl {
namespace {

constexpr int64_t kMaxInt = std::numeric_limits<int32_t>::max();
constexpr int64_t kWorkspaceAlignment = 256;

// An input, and where a launch finds it.
struct Input {
  Layout layout;
  Memory memory = Memory::kNone;
  int64_t offset = 0;
};

// The sizes that a launch covers, and how much of them one work-group takes.
struct Extent {
  int64_t m;
  int64_t n;
  int64_t layers;
  int64_t group_rows;
  int64_t group_columns;
  int64_t group_layers = 1;
};

const char* language_type(DType type) {
  return type == DType::kF64 ? "double" : type == DType::kF32 ? "float" : "int";
}

template <typename Value>
void define(Launch& launch, const char* name, const Value& value) {
  absl::StrAppend(&launch.options, " -D", name, "=", value);
}

void define(Launch& launch, const char* name, DType type) {
  define(launch, name, std::string(to_string(type)));
}

// LocalTiled: how many neighbouring elements a work-item copies at once from a slice that is `extent` wide.
// That is up to 16 bytes, but no more than leaves a piece for everyone.
int piece_of(const Layout& layout, int extent, const Tiling& t) {
  const int share = extent * t.k0 / (t.wg_m * t.wg_n);
  // Local memory's rows are aligned for vectors of four.
  const int line = layout.along_k ? t.k0 : std::gcd(extent, 4);
  return static_cast<int>(
      std::bit_floor<unsigned>(std::clamp(share, 1, std::min(line, 16 / size_of(layout.type)))));
}

class Builder {
 public:
  explicit Builder(const Call& call) : call_(call), hardware_(call.hardware), problem_(call.problem) {}

  absl::StatusOr<Recipe> product(const Tiling& t) && {
    note_outputs();
    if (t.method == Method::kScale) {
      GD_RETURN_IF_ERROR(add_finish({{.type = call_.sum_type()}}, 0));
      return std::move(*this).done();
    }
    Input a{caller_a(call_, t.k0), Memory::kA};
    Input b{problem_.packed ? packed_weights(call_, t.k0) : caller_b(call_, t.k0), Memory::kB};
    note_bytes(Memory::kA, a.layout.bytes());
    note_bytes(Memory::kB, b.layout.bytes());
    if (t.reshapes_b(call_)) {
      const bool image = t.export_to_cl_image_rhs != 0;
      const Blocks blocks{t.n0, t.k0, t.h0, t.interleave_rhs != 0, t.transpose_rhs != 0};
      GD_ASSIGN_OR_RETURN(b, add_reshape(b, blocks, image ? b.layout.type : reshaped_type(b)));
      if (image) GD_RETURN_IF_ERROR(export_to_image(b));
    }
    if (t.reshapes_a()) {
      // As in ARM's kernels, A is transposed exactly when B is not.
      const Blocks blocks{t.m0, t.k0, t.v0, t.interleave_lhs != 0, t.transpose_rhs != 0};
      GD_ASSIGN_OR_RETURN(a, add_reshape(a, blocks, reshaped_type(a)));
    }
    GD_RETURN_IF_ERROR(add_multiply(t, a, b));
    return std::move(*this).done();
  }

  absl::StatusOr<Recipe> weights() && {
    const Input from{caller_b(call_, 1), Memory::kB};
    const Input to{packed_weights(call_, 1), Memory::kC};
    note_bytes(Memory::kB, from.layout.bytes());
    note_bytes(Memory::kC, to.layout.bytes());
    GD_RETURN_IF_ERROR(add_copy(from, to));
    return std::move(*this).done();
  }

 private:
  // A CPU converts more cheaply once than in every tile. A GPU would rather read fewer bytes.
  DType reshaped_type(const Input& input) const {
    return hardware_.cpu ? call_.sum_type() : input.layout.type;
  }

  void note_bytes(Memory memory, int64_t bytes) {
    recipe_.operand_bytes[static_cast<size_t>(memory)] = bytes;
  }

  void note_outputs() {
    const Problem& p = problem_;
    const int64_t element = size_of(p.out_type);
    note_bytes(Memory::kC,
               ((p.batch - 1) * call_.strides.batch_c + (p.m - 1) * call_.strides.ldc + p.n) * element);
    if (p.bias != Bias::kNone) note_bytes(Memory::kBias, (p.bias == Bias::kRow ? p.m : p.n) * element);
    if (p.row_scale) note_bytes(Memory::kRowScale, p.m * size_of(DType::kF32));
    if (p.column_scale) note_bytes(Memory::kColumnScale, p.n * size_of(DType::kF32));
  }

  absl::StatusOr<int64_t> reserve(double bytes) {
    const auto offset = static_cast<int64_t>(recipe_.workspace_bytes);
    if (offset + bytes > hardware_.max_buffer_bytes) {
      return absl::InvalidArgumentError("its workspace would be larger than the device's largest buffer");
    }
    recipe_.workspace_bytes += round_up(static_cast<int64_t>(bytes), kWorkspaceAlignment);
    return offset;
  }

  absl::StatusOr<Input> add_reshape(const Input& from, const Blocks& blocks, DType type) {
    Input to{reshaped(from.layout, problem_.k, blocks, type), Memory::kWorkspace};
    GD_ASSIGN_OR_RETURN(to.offset, reserve(1.0 * to.layout.elements * size_of(type)));
    GD_RETURN_IF_ERROR(add_copy(from, to));
    return to;
  }

  absl::Status add_copy(const Input& from, const Input& to) {
    const View& view = to.layout.view;
    const bool along_k = to.layout.along_k;
    const int length = along_k ? view.k0 : view.x0;
    int width = vector_width(length, hardware_.cpu ? 16 : 4);
    if (from.layout.along_k != along_k && width == 3) width = length % 2 == 0 ? 2 : 1;
    const bool transpose = from.layout.along_k != along_k && width > 1;
    const int lines = transpose ? width : hardware_.cpu ? 16 : 1;

    Launch launch = begin("reshape", from, {to.layout}, to.layout.type, width);
    launch.memory[2] = to.memory;
    launch.arguments.offsets.c = to.offset;
    define(launch, "ALONG_K", along_k);
    define(launch, "TRANSPOSE", transpose);
    define(launch, "LINES", lines);
    define(launch, "WIDEN", to.layout.type != from.layout.type);

    const int64_t x = round_up(from.layout.x_size, view.x0);
    const int64_t k = round_up(problem_.k, view.k0);
    Extent extent{along_k ? x : k, along_k ? k : x, from.layout.items};
    // Consecutive work-groups follow the source's lines.
    GD_RETURN_IF_ERROR(add_elementwise(launch, extent, lines, width, from.layout.along_k != along_k));
    Grid& grid = recipe_.launches.back().arguments.grid;
    grid.m = static_cast<int32_t>(along_k ? from.layout.x_size : problem_.k);
    grid.n = static_cast<int32_t>(along_k ? problem_.k : from.layout.x_size);
    return absl::OkStatus();
  }

  absl::Status export_to_image(Input& b) {
    const int64_t width = b.layout.view.group_stride / 4;
    const int64_t height = b.layout.elements / b.layout.view.group_stride;
    if (width > hardware_.image_width || height > hardware_.image_height) {
      return absl::InvalidArgumentError(absl::StrCat("B would be an image of ", width, "x", height,
                                                     ", past the device's ", hardware_.image_width, "x",
                                                     hardware_.image_height));
    }
    recipe_.image = {b.layout.type, static_cast<size_t>(width), static_cast<size_t>(height)};
    b.memory = Memory::kImage;
    return absl::OkStatus();
  }

  absl::Status add_multiply(const Tiling& t, const Input& a, const Input& b) {
    const Problem& p = problem_;
    const int64_t k_per_split = round_up(ceil_div(p.k, t.splits), t.k0);
    const int64_t splits = ceil_div(p.k, k_per_split);
    const DType out = splits > 1 ? call_.sum_type() : p.out_type;

    GD_ASSIGN_OR_RETURN(Launch launch, begin_multiply(t, a, b, out));
    define(launch, "M0", t.m0);
    define(launch, "N0", t.n0);
    define(launch, "K0", t.k0);
    define(
        launch, "UNROLL_STORES",
        !hardware_.cpu || (t.m0 * ceil_div(t.n0, 16) <= 8 && t.n0 <= 8 && p.activation == Activation::kNone));
    launch.arguments.grid = {.k = static_cast<int32_t>(p.k),
                             .splits = static_cast<int32_t>(splits),
                             .k_per_split = static_cast<int32_t>(k_per_split),
                             .rows_first = t.rows_first};
    const Extent extent{p.m,       p.n, p.batch * splits, int64_t{t.wg_m} * t.m0, int64_t{t.wg_n} * t.n0,
                        t.wg_batch};
    if (splits == 1) {
      write_c(launch);
      return add(launch, extent);
    }

    Input sums{{.type = out}, Memory::kWorkspace};
    GD_ASSIGN_OR_RETURN(sums.offset, reserve(1.0 * p.m * p.n * p.batch * splits * size_of(out)));
    sums.layout.view = {.item_stride = splits * p.m * p.n, .x_stride = p.n, .k_stride = p.m * p.n};
    define(launch, "ACTIVATION", "none");
    launch.memory[2] = Memory::kWorkspace;
    launch.arguments.offsets.c = sums.offset;
    launch.arguments.c_row_stride = p.n;
    launch.arguments.c_layer_stride = p.m * p.n;
    GD_RETURN_IF_ERROR(add(launch, extent));
    return add_finish(sums, splits);
  }

  absl::StatusOr<Launch> begin_multiply(const Tiling& t, const Input& a, const Input& b, DType out) const {
    Launch launch;
    int64_t local_elements = 0;
    if (t.method == Method::kFewRows) {
      launch = begin("few_rows", a, b, out, 1);
      fix_work_group(launch, t.wg_k, t.wg_n, 1);
      define(launch, "VECTOR_SUMS", hardware_.cpu);
      if (t.wg_k > 1) local_elements = int64_t{t.wg_n} * t.m0 * t.n0 * (t.wg_k + 1);
    } else if (t.method == Method::kLocalTiled) {
      launch = begin("local_tiled", a, b, out, std::min(t.n0, 4));
      fix_work_group(launch, t.wg_n, t.wg_m, 1);
      define(launch, "A_PIECE", piece_of(a.layout, t.wg_m * t.m0, t));
      define(launch, "B_PIECE", piece_of(b.layout, t.wg_n * t.n0, t));
      define(launch, "RUN", std::min(t.m0, 4));
      local_elements = 2 * t.k0 * (t.wg_m * t.m0 + t.wg_n * t.n0 + 8);
    } else {
      launch = begin("tile", a, b, out, vector_width(t.n0));
      launch.local = {static_cast<size_t>(t.wg_n), static_cast<size_t>(t.wg_m),
                      static_cast<size_t>(t.wg_batch)};
      if (t.wg_k > 1) {
        fix_work_group(launch, t.wg_n, t.wg_m, t.wg_k);
        // A vector of three takes the room of four.
        const int columns = vector_width(t.n0) == 3 ? t.n0 / 3 * 4 : t.n0;
        local_elements = int64_t{t.wg_n} * t.wg_m * t.wg_k * t.m0 * columns;
      }
      const bool a_packed = a.layout.view.packed != 0;
      const bool a_has_lines = a.layout.along_k || (a_packed && vector_width(t.m0) == t.m0);
      define(launch, "A_PACKED", a_packed);
      define(launch, "A_VECTORS", a_has_lines && (!hardware_.cpu || a.layout.type != call_.sum_type()));
      define(launch, "B_NARROW", b.layout.view.packed == 0 && problem_.n < t.n0);
      define(launch, "B_IMAGE", b.memory == Memory::kImage);
    }
    define(launch, "A_ALONG_K", a.layout.along_k);
    define(launch, "B_ALONG_K", b.layout.along_k);
    if (local_elements * size_of(call_.sum_type()) > hardware_.local_bytes) {
      return absl::InvalidArgumentError("it needs more local memory than the device has");
    }
    return launch;
  }

  absl::Status add_finish(const Input& sums, int64_t splits) {
    const int width =
        hardware_.cpu ? static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>(problem_.n, 16))) : 1;
    Launch launch = begin("finish", sums, {{.type = sums.layout.type}}, problem_.out_type, width);
    launch.arguments.grid.k = static_cast<int32_t>(splits);
    write_c(launch);
    return add_elementwise(launch, {problem_.m, problem_.n, problem_.batch}, 1, width, false);
  }

  Launch begin(const char* kernel, const Input& a, const Input& b, DType out, int width) const {
    Launch launch{kernel};
    launch.memory[0] = a.memory;
    launch.memory[1] = b.memory;
    launch.arguments = {.offsets = {.a = a.offset, .b = b.offset}, .a = a.layout.view, .b = b.layout.view};
    const DType sum = call_.sum_type();
    launch.scalar_type = out == DType::kI32 || out == DType::kF64 ? out
                         : sum == DType::kI32                     ? DType::kF32
                                                                  : sum;
    define(launch, "A_TYPE", a.layout.type);
    define(launch, "B_TYPE", b.layout.type);
    define(launch, "C_TYPE", out);
    define(launch, "SUM", language_type(sum));
    // Unsigned, so that an i32 C wraps around.
    define(launch, "REAL", launch.scalar_type == DType::kI32 ? "uint" : language_type(launch.scalar_type));
    define(launch, "W", width);
    define(launch, "ALIGNED_ACCESS", hardware_.real_local);
    return launch;
  }

  static void fix_work_group(Launch& launch, int x, int y, int z) {
    launch.local = {static_cast<size_t>(x), static_cast<size_t>(y), static_cast<size_t>(z)};
    define(launch, "WG_X", x);
    define(launch, "WG_Y", y);
    define(launch, "WG_Z", z);
  }

  void write_c(Launch& launch) const {
    constexpr const char* kActivations[] = {"none", "relu", "silu", "gelu", "gelu_tanh"};
    define(launch, "ACTIVATION", kActivations[static_cast<int>(problem_.activation)]);
    const auto use = [&](bool used, const char* flag, Memory memory) {
      if (!used) return;
      define(launch, flag, 1);
      launch.memory[static_cast<size_t>(memory)] = memory;
    };
    use(problem_.bias == Bias::kColumn, "COLUMN_BIAS", Memory::kBias);
    use(problem_.bias == Bias::kRow, "ROW_BIAS", Memory::kBias);
    use(problem_.row_scale, "ROW_SCALE", Memory::kRowScale);
    use(problem_.column_scale, "COLUMN_SCALE", Memory::kColumnScale);
    launch.memory[2] = Memory::kC;
    launch.arguments.c_row_stride = call_.strides.ldc;
    launch.arguments.c_layer_stride = call_.strides.batch_c;
  }

  // For a kernel whose work-items each take `rows` by `columns` elements, and share nothing.
  absl::Status add_elementwise(Launch& launch, Extent extent, int rows, int columns, bool rows_first) {
    const Problem shape{.m = extent.m, .n = extent.n, .batch = extent.layers};
    Tiling t{.m0 = rows, .n0 = columns};
    choose_work_group({hardware_, shape, call_.strides}, t);
    launch.local = {static_cast<size_t>(t.wg_n), static_cast<size_t>(t.wg_m),
                    static_cast<size_t>(t.wg_batch)};
    launch.arguments.grid.splits = 1;
    launch.arguments.grid.rows_first = rows_first;
    extent.group_rows = int64_t{t.wg_m} * rows;
    extent.group_columns = int64_t{t.wg_n} * columns;
    extent.group_layers = t.wg_batch;
    return add(launch, extent);
  }

  absl::Status add(Launch& launch, const Extent& extent) {
    const auto& [x, y, z] = launch.local;
    const auto fits = [](size_t size, int64_t most) { return size <= static_cast<size_t>(most); };
    if (!fits(x * y * z, hardware_.max_group) ||
        !std::ranges::equal(launch.local, hardware_.max_group_sides, fits)) {
      return absl::InvalidArgumentError("the work-group is larger than the device allows");
    }
    const int64_t groups_m = ceil_div(extent.m, extent.group_rows);
    const int64_t groups_n = ceil_div(extent.n, extent.group_columns);
    const int64_t groups_z = ceil_div(extent.layers, extent.group_layers);
    if (1.0 * groups_m * groups_n * groups_z * x > kMaxInt || groups_z * extent.group_layers > kMaxInt) {
      return absl::UnimplementedError("it would take more than 2^31 work-items");
    }
    Grid& grid = launch.arguments.grid;
    grid.m = static_cast<int32_t>(extent.m);
    grid.n = static_cast<int32_t>(extent.n);
    grid.layers = static_cast<int32_t>(extent.layers);
    grid.groups_m = static_cast<int32_t>(groups_m);
    grid.groups_n = static_cast<int32_t>(groups_n);
    launch.groups = groups_m * groups_n * groups_z;
    recipe_.launches.push_back(std::move(launch));
    return absl::OkStatus();
  }

  // 64-bit arithmetic costs a GPU registers and time. The margin is for strides that are scaled by a tile.
  Recipe done() && {
    const size_t largest = std::max(recipe_.workspace_bytes, std::ranges::max(recipe_.operand_bytes));
    const int64_t longest = std::max({call_.strides.lda, call_.strides.ldb, call_.strides.ldc});
    const bool wide = hardware_.cpu || largest > kMaxInt / 2 || longest > kMaxInt / 1024;
    for (Launch& launch : recipe_.launches) define(launch, "INDEX", wide ? "long" : "int");
    return std::move(recipe_);
  }

  const Call& call_;
  const Hardware& hardware_;
  const Problem& problem_;
  Recipe recipe_;
};

}  // namespace

absl::StatusOr<Recipe> make_recipe(const Call& call, const Tiling& tiling) {
  return Builder(call).product(tiling);
}

absl::StatusOr<Recipe> make_packing_recipe(const Call& call) {
  GD_RETURN_IF_ERROR(call.check());
  Problem problem = call.problem;
  problem.batch = 1;
  return Builder({call.hardware, problem, call.strides}).weights();
}

}  // namespace gd::opencl
