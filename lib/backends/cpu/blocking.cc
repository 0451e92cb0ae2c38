#include "backends/cpu/blocking.h"

#include <numeric>

#include "backends/cpu/resident_plan.h"
#include "backends/cpu/shuffle_plan.h"
#include "core/arithmetic.h"

namespace gd::cpu {
namespace {

// Blocks that overflow L2 by more than this gain nothing, so no config may ask for them.
constexpr int64_t kMaxScratchInL2s = 16;
constexpr int64_t kMaxTinySize = 64;
constexpr int64_t kMaxTasks = 1 << 16;
// A core fetches up to this far past what it uses. Sums that are rewritten for each block of K are kept that
// far from another task's, or the two cores would trade those lines every time.
constexpr int64_t kPrefetchReach = 4096;

bool a_in_place(const KernelSet& set, const Product& p) {
  if (!set.a.in_place || set.a.type != p.a.type) return false;
  if (set.form == Form::kDot) return p.a.k_contiguous();
  return set.depth == 1 || (p.a.k_contiguous() && (set.fold > 1 || p.k % set.depth == 0));
}

bool b_in_place(const KernelSet& set, const Product& p) {
  if (!set.b.in_place || set.b.type != p.b.type || p.packed) return false;
  return set.form == Form::kDot ? p.b.k_contiguous() : p.b.lines_contiguous();
}

// Equal blocks of at most about `most`, so that the last is no sliver.
int64_t even_block(int64_t total, int64_t most, int64_t unit) {
  if (most >= total) return round_up(std::max<int64_t>(total, 1), unit);
  return round_up(ceil_div(total, ceil_div(total, round_up(most, unit))), unit);
}

// The fold is only a preference, so that a config stays valid when its tile alone is changed.
const KernelSet* find_set(const Machine& machine, const Product& product, const Schedule& s) {
  const KernelSet* first = nullptr;
  for (const KernelSet* set : machine.sets) {
    const int64_t vectors = s.nr / set->lanes;
    const bool has_tile =
        s.nr % set->lanes == 0 && vectors <= kMaxVectors && set->tiles[s.mr - 1][vectors - 1] != nullptr;
    if (!has_tile || !serves(*set, s.kind, product)) continue;
    if (s.fold == 0 || s.fold == set->fold) return set;
    if (first == nullptr) first = set;
  }
  return first;
}

const char* derive_tiny(const Product& p, const Schedule& s, Blocking& b) {
  if (std::max({p.m, p.n, p.k}) > kMaxTinySize) return "Tiny takes sizes up to 64";
  if (s.split_m > 1) return "Tiny splits only the batch";
  b.m = {p.m, 1, 1};
  b.n = {p.n, 1, 1};
  b.k = {p.k, 1, 1};
  b.mc = p.m, b.nc = p.n, b.kc = p.k;
  if (b_in_place(*b.set, p)) return nullptr;
  b.pack_b = packer_for(b.set->b, p.b);
  b.b_stride = p.k * b.set->lanes * b.set->b.element_bytes;
  b.scratch_bytes = ceil_div(p.n, b.set->lanes) * b.b_stride;
  return b.scratch_bytes > kTinyScratchBytes ? "B is too large for Tiny to transpose" : nullptr;
}

void lay_out_scratch(const Product& p, Blocking& b) {
  const KernelSet& set = *b.set;
  const int64_t sum_bytes = size_of(set.sum_type);
  if (b.pack_b != nullptr) {
    b.b_stride = padded_stride(b.kc * set.lanes * set.b.element_bytes);
    b.a_offset = ceil_div(b.nc, set.lanes) * b.b_stride;
  }
  if (b.pack_a != nullptr) b.a_stride = padded_stride(b.kc * set.a.element_bytes + set.row_header);
  b.sums_offset = b.a_offset + b.mc * b.a_stride;
  if (b.buffered) b.sums_stride = padded_stride(b.nc * sum_bytes);
  b.transposed_offset = b.sums_offset + (b.kc < b.k.share ? b.band : b.mc) * b.sums_stride;
  if (p.c_transposed) b.transposed_stride = padded_stride(b.mc * sum_bytes);
  b.scratch_bytes = b.transposed_offset + b.nc * b.transposed_stride;
  b.edge.offset = b.scratch_bytes;
  b.scratch_bytes += b.edge.columns * b.edge.tiling.strides.b_vector;
}

void derive_edge(const Machine& machine, const Product& p, Blocking& b) {
  const DType type = b.set->sum_type;
  const KernelSet& dot = **std::ranges::find_if(machine.sets, [&](const KernelSet* set) {
    return set->form == Form::kDot && set->a.type == type && set->b.type == type;
  });
  // The widest tile that still has four rows.
  int64_t nr = std::min<int64_t>(b.edge.columns, 4), mr = kMaxRows;
  while (dot.tiles[3][nr - 1] == nullptr) --nr;
  while (dot.tiles[mr - 1][nr - 1] == nullptr) --mr;
  b.edge.tiling = {.set = &dot, .mr = mr, .nr = nr, .order = 1};
  b.edge.pack = packer_for(dot.b, p.b);
  read_b_packed(b.edge.tiling.strides, dot, padded_stride(b.kc * size_of(type)));
}

// Dot reads one side over and over, and waits for it unless it stays in L1. A copy has rows that neither
// straddle cache lines nor crowd the same sets, as those a whole number of pages apart do.
void copy_near_side(const Machine& machine, const Product& p, const Schedule& s, Blocking& b) {
  const bool is_a = s.order != 0;
  const Factor& near = is_a ? p.a : p.b;
  const int64_t lines = is_a ? b.mc : b.nc, row_bytes = b.kc * size_of(near.type);
  const Split &own = is_a ? b.m : b.n, &far = is_a ? b.n : b.m;
  const bool copied_once = own.share <= lines && b.k.share <= b.kc;
  const int64_t uses = copied_once ? far.share : is_a ? b.nc : b.mc;
  const bool awkward = near.line_stride % kCacheLine != 0 || row_bytes < std::gcd(near.line_stride, kL1Way);
  if (awkward && own.share > 1 && uses >= kUsesThatRepayCopy && lines * row_bytes <= machine.l2 / 2) {
    (is_a ? b.pack_a : b.pack_b) = packer_for(is_a ? b.set->a : b.set->b, near);
  }
}

const char* derive_blocked(const Machine& machine, const Product& p, const Schedule& s, Blocking& b) {
  const KernelSet& set = *b.set;
  if (s.order == 2 && s.kind != Kind::kDot) return "only Dot has order 2";
  if (s.kind == Kind::kReshaped || !a_in_place(set, p)) b.pack_a = packer_for(set.a, p.a);
  const bool reshapes_b = s.kind == Kind::kReshaped || s.kind == Kind::kReshapedOnlyRhs;
  if (!p.packed && (reshapes_b || !b_in_place(set, p))) b.pack_b = packer_for(set.b, p.b);

  // Rows that become columns of C are split and transposed in whole vectors.
  const int64_t square = p.c_transposed && p.m >= 32 * s.split_m ? 16 : 1;
  b.m = {p.m, s.split_m, p.m >= 16 * s.split_m * s.mr && square == 1 ? s.mr : square};
  // Where columns are few, whole vectors balance the tasks better than whole tiles do.
  const int64_t line = std::max<int64_t>(set.lanes, std::min<int64_t>(s.nr, 16));
  if (s.edge != 0) b.edge.columns = edge_columns(set, p, s);
  b.n = {p.n - b.edge.columns, s.split_n, p.n >= 16 * s.split_n * s.nr ? s.nr : round_up(line, set.lanes)};
  b.k = {p.k, s.split_k, std::max(set.depth, 16)};
  b.mc = even_block(b.m.share, s.mc, s.mr);
  b.nc = even_block(b.n.share, s.nc, s.nr);
  b.kc = even_block(b.k.share, s.kc, s.kc >= 64 ? std::max(set.depth, 16) : set.depth);
  if (s.kind == Kind::kDot) copy_near_side(machine, p, s, b);

  const int64_t sum_bytes = size_of(set.sum_type), limit = kMaxScratchInL2s * machine.l2;
  if (b.k.parts > 1) {
    b.partial_stride = round_up(p.n * sum_bytes, 16);
    if (1.0 * b.partial_stride * p.m * b.k.parts * p.batch > limit) return "C is too large to split K";
    b.partial_part = round_up(b.partial_stride * p.m * p.batch, kCacheLine) + kPrefetchReach;
    b.partial_bytes = b.partial_part * b.k.parts;
  } else {
    const bool contended = b.m.parts * b.n.parts > 1 && b.k.share > 3 * b.kc && b.edge.columns == 0 &&
                           1.0 * b.m.share * b.nc * sum_bytes <= machine.l2 / 4.0;
    b.buffered = p.out_type != set.sum_type || p.c_transposed || contended;
  }
  b.band = b.m.share;
  if (b.buffered && b.kc < b.k.share) {
    b.band = even_block(b.m.share, std::max<int64_t>(machine.l2 / (b.nc * sum_bytes), 1), b.mc);
  }
  if (b.edge.columns > 0) derive_edge(machine, p, b);
  lay_out_scratch(p, b);
  return b.scratch_bytes > limit ? "the blocks are far larger than the caches" : nullptr;
}

}  // namespace

Split::Split(int64_t total, int64_t most, int64_t unit) : total(total), share(total) {
  if (most == 1 || total == 0) return;
  share = std::min(total, round_up(ceil_div(total, most), unit));
  parts = ceil_div(total, share);
}

Packer packer_for(const OperandFormat& format, const Factor& factor) {
  return (factor.k_contiguous() ? format.from_k_contiguous
                                : format.from_k_strided)[static_cast<int>(factor.type)];
}

bool serves(const KernelSet& set, Kind kind, const Product& p) {
  if ((set.form == Form::kDot) != (kind == Kind::kDot)) return false;
  if (packer_for(set.a, p.a) == nullptr || packer_for(set.b, p.b) == nullptr) return false;
  const bool reads_panels = p.packed ? set.reads_weights && set.b.type == p.b.type : !set.widens_b;
  switch (kind) {
    case Kind::kNative:
      return b_in_place(set, p);
    case Kind::kReshapedOnlyRhs:
      return reads_panels && a_in_place(set, p);
    case Kind::kReshaped:
      return reads_panels;
    case Kind::kDot:
      return set.b.type == p.b.type && !p.packed;
    case Kind::kTiny:
      return set.depth == 1 && set.b.type == p.b.type && a_in_place(set, p) && p.out_type == set.sum_type &&
             !p.packed && !p.has_epilogue && !set.widens_b;
    case Kind::kShuffle:
    case Kind::kResident:
      break;
  }
  return false;
}

int64_t edge_columns(const KernelSet& set, const Product& p, const Schedule& s) {
  const bool widens_nothing = set.a.type == set.sum_type && set.b.type == set.sum_type;
  const bool has_rows_of_a = p.a.k_contiguous() || s.kind == Kind::kReshaped;
  const bool writes_c = p.out_type == set.sum_type && !p.c_transposed && s.split_k == 1;
  const bool applies = set.form == Form::kOuter && set.depth == 1 && widens_nothing && has_rows_of_a &&
                       writes_c && !p.packed && p.n > set.lanes;
  return applies ? p.n % set.lanes : 0;
}

const char* derive_blocking(const Machine& machine, const Product& p, const Schedule& s, Blocking& b) {
  if (s.split_m * s.split_n * s.split_k * s.split_batch > kMaxTasks) return "there are too many tasks";
  if (p.swapped && p.packed) return "packed weights cannot be swapped";
  b.batch = {p.batch, s.split_batch, 1};
  if (s.kind == Kind::kShuffle) return derive_shuffle(machine, p, s, b);
  if (s.kind == Kind::kResident) return derive_resident(machine, p, s, b);

  b.set = find_set(machine, p, s);
  if (b.set == nullptr) return "no kernel has this mr and nr for these types and layouts";
  if (machine.routines(b.set->sum_type).finish[static_cast<int>(p.out_type)] == nullptr) {
    return "these inputs cannot give this type of output";
  }
  b.mr = s.mr;
  b.nr = s.nr;
  return s.kind == Kind::kTiny ? derive_tiny(p, s, b) : derive_blocked(machine, p, s, b);
}

void read_a_in_place(Sweep& sweep, const KernelSet& set, const Factor& a) {
  sweep.a_row = a.line_stride;
  sweep.a_step = a.k_stride * set.depth;
}

void read_b_in_place(Sweep& sweep, const KernelSet& set, const Factor& b) {
  sweep.b_vector = b.line_stride * set.lanes;
  sweep.b_step = b.k_stride * set.depth;
}

void read_a_packed(Sweep& sweep, const KernelSet& set, int64_t stride) {
  sweep.a_row = stride;
  sweep.a_step = set.a.element_bytes * set.depth;
}

void read_b_packed(Sweep& sweep, const KernelSet& set, int64_t stride) {
  sweep.b_vector = stride;
  sweep.b_step = set.b.element_bytes * set.depth * set.lanes;
  sweep.b_padded = true;
}

}  // namespace gd::cpu
