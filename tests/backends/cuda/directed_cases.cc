#include "backends/cuda/directed_cases.h"

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "support/rig.h"

namespace gd::testing {
namespace {

struct Directed {
  std::string problem;
  std::string config;
  Strides strides{};  // dense unless given
};

std::string warpgroup(int tile_m, int tile_n, int splits, int stages) {
  return absl::StrCat("Warpgroup prefetch_mb=4 tile_m=", tile_m, " tile_n=", tile_n, " split_k=", splits,
                      " stages=", stages);
}

std::vector<Directed> directed_cases(const std::string& padded) {
  std::vector<Directed> cases;
  // Every number of rows, with groups of lanes below, at and above a warp.
  const char* types[] = {"f16", "bf16,bias,silu", "f32,beta", "f64,bias=row", "i8", "i8,out=f16,col_scale"};
  for (int rows = 1; rows <= 8; ++rows) {
    for (int variant = 0; variant < 3; ++variant) {
      cases.push_back({absl::StrCat(rows, ",37,", variant == 0 ? 48 : 2064, ",2,",
                                    types[(rows + 2 * variant) % 6], ",NT"),
                       absl::StrCat("Dot prefetch=1 threads=128 lanes=", 16 << (variant * 3 / 2))});
    }
  }
  // Every tile, with a C that is aligned and one that is not, and blocks that take several tiles.
  for (const int tile_n : {32, 64, 96, 128, 192, 256}) {
    cases.push_back({"130,264,136,1,f16,NT,bias", warpgroup(128, tile_n, 1, 2)});
    cases.push_back({"67,531,72,1,bf16,NT", warpgroup(64, tile_n, 1, 3)});
  }
  // Every split, with pieces that do not divide evenly among the blocks.
  for (const int splits : {2, 3, 4, 6, 7, 8}) {
    cases.push_back(
        {absl::StrCat("35,91,", 128 * splits - 8, ",1,f16,NT,beta,bias,gelu"), warpgroup(64, 96, splits, 2)});
  }
  // Every layout, through the copy engine and gathered at each alignment.
  for (const char* layout : {"NN", "NT", "TN", "TT"}) {
    for (const int size : {136, 132, 130, 129}) {
      cases.push_back(
          {absl::StrCat(size, ",", size, ",", size, ",1,bf16,", layout), warpgroup(128, 128, 1, 2)});
    }
  }
  cases.push_back({"600,40,64,1,f16,NT,out=f32,bias=row,relu", warpgroup(64, 32, 1, 4)});  // more than a band
  // Panels along the batch, M and N, with a ragged last one, copied out and finished.
  for (const char* problem :
       {"33,129,5,151,f16,beta", "1100,517,3,1,bf16,NT,beta", "530,777,3,1,f32,TN,bias,silu",
        "520,530,17,1,i8,out=f32,row_scale,col_scale,bias=row"}) {
    cases.push_back({problem, padded + " fuse=1 scratch_mb=1"});
  }
  cases.push_back({"40,50,12001,1,bf16,NT", padded + " fuse=1 scratch_mb=1"});  // panels under 256 wide
  // Items of B that overlap by just so much that one block's columns of them would be contiguous.
  cases.push_back({"2,300,3,8,f32,NT",
                   "Staged block_kb=32 prefetch=1 threads=64 tile_m=4 tile_n=1",
                   {3, 3, 300, 6, 768, 600}});
  // A batch that shares B becomes rows.
  cases.push_back(
      {"1,40,64,5,f16,NT,broadcast_b", "Dot prefetch=1 threads=64 lanes=16", {64, 64, 40, 72, 0, 41}});
  return cases;
}

absl::Status run(const Engine& engine, bool host_memory, const Directed& directed) {
  GD_ASSIGN_OR_RETURN(const Problem problem, parse_problem(directed.problem));
  GD_ASSIGN_OR_RETURN(const Config config, parse_config(directed.config));
  const Case call{.problem = problem,
                  .strides = directed.strides == Strides{} ? dense_strides(problem) : directed.strides,
                  .beta = problem.reads_c ? 1.0 : 0.0,
                  .seed = 1};
  GD_ASSIGN_OR_RETURN(const Rig rig, Rig::create(engine, host_memory, call));
  GD_ASSIGN_OR_RETURN(const auto plan, engine.plan(problem, call.strides, config));
  return rig.check(*plan);
}

}  // namespace

std::vector<std::string> run_directed_cases(const Engine& engine, bool host_memory,
                                            const std::string& padded) {
  std::vector<std::string> failures;
  for (const Directed& directed : directed_cases(padded)) {
    const absl::Status status = run(engine, host_memory, directed);
    if (!status.ok())
      failures.push_back(absl::StrCat(directed.problem, " | ", directed.config, ": ", status.message()));
  }
  return failures;
}

}  // namespace gd::testing
