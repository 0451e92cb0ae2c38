// What the runtime adds to a kernel's time: a warm look-up, a whole tiny call, and a first call.
// It calls the shared library, as an application does. It takes no arguments.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "core/status.h"
#include "dispatch/backends.h"
#include "gemmdispatch/gemmdispatch.hpp"
#include "store/database.h"

namespace {

using gemmdispatch::Context;
using gemmdispatch::row_major;

constexpr int kProblems = 5000;
constexpr int kRunsOfEach = 200;

void require(gd_status code) {
  if (code == GD_OK) return;
  std::fprintf(stderr, "%s\n", gd_last_error());
  std::exit(1);
}

template <typename Body>
double seconds_of(const Body& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void report(const char* name, std::vector<double> seconds, double scale, const char* unit) {
  std::sort(seconds.begin(), seconds.end());
  std::printf("%-58s %8.2f %s (%.2f to %.2f)\n", name, scale * seconds[seconds.size() / 2], unit,
              scale * seconds.front(), scale * seconds.back());
}

template <typename Call>
double seconds_of_one(const Call& call) {
  constexpr int kCalls = 200'000;
  const auto repeat = [&] {
    for (int i = 0; i < kCalls; ++i) require(call());
  };
  return seconds_of(repeat) / kCalls;
}

void time_warm_calls() {
  const Context context = *Context::create({.flags = GD_NO_DATABASE});
  float x[16] = {}, y[16] = {}, z[16];
  const gd_matrix a = row_major(x, 4, 4), b = row_major(y, 4, 4), c = row_major(z, 4, 4);
  const gd_matrix no_rows = row_major(x, 0, 4);
  const gemmdispatch::Plan plan = *context.plan(a, b, c);

  std::vector<double> planned, looked_up, look_up, with_views, empty;
  for (int sample = 0; sample < 31; ++sample) {
    planned.push_back(seconds_of_one([&] { return gd_plan_run(plan.get(), 1, x, y, 0, z, nullptr); }));
    looked_up.push_back(seconds_of_one([&] { return gd_gemm(context.get(), 1, &a, &b, 0, &c, nullptr); }));
    look_up.push_back(looked_up.back() - planned.back());
    with_views.push_back(seconds_of_one(
        [&] { return context.gemm(row_major(x, 4, 4), row_major(y, 4, 4), row_major(z, 4, 4)).code(); }));
    empty.push_back(
        seconds_of_one([&] { return gd_gemm(context.get(), 1, &no_rows, &b, 0, &no_rows, nullptr); }));
  }
  report("4x4x4 f32, gd_plan_run", planned, 1e9, "ns");
  report("4x4x4 f32, gd_gemm", looked_up, 1e9, "ns");
  report("the look-up: the difference of those two", look_up, 1e9, "ns");
  report("4x4x4 f32, C++, making the views for each call", with_views, 1e9, "ns");
  report("gd_gemm with M = 0: all but a kernel", empty, 1e9, "ns");
}

// Sizes from 8 to 160, in steps of 8.
gd::Problem stored_problem(int i) {
  return gd::make_problem(8 + i % 20 * 8, 8 + i / 20 % 20 * 8, 8 + i / 400 * 8, 1, gd::DType::kF32);
}

// The times are made up, since only the file's size matters here.
absl::Status fill_database(const std::string& path) {
  GD_ASSIGN_OR_RETURN(const auto engine, gd::open_engine("cpu"));
  GD_ASSIGN_OR_RETURN(gd::Database database, gd::Database::open(path, gd::Database::Access::kWrite));
  gd::MeasurementBatch batch;
  for (int i = 0; i < kProblems; ++i) {
    gd::Measurement run{.device = engine->device(),
                        .problem = stored_problem(i),
                        .threads = engine->threads(),
                        .source = gd::kOwnTuner,
                        .statistic = "median"};
    GD_ASSIGN_OR_RETURN(run.config, engine->default_config(run.problem, dense_strides(run.problem)));
    run.version = engine->version(run.config.strategy);
    for (int repeat = 0; repeat < kRunsOfEach; ++repeat) {
      run.time_ms = 1 + repeat;
      run.phases = {{"kernel", {run.time_ms}}};
      run.chosen = repeat == 0;
      GD_RETURN_IF_ERROR(batch.add(run));
    }
  }
  return database.commit(batch).status();
}

// Opens the database and makes one call. Gives the seconds.
double first_call(const char* database, int size) {
  std::vector<float> x(size * size), y(x), z(x);
  Context context;
  return seconds_of([&] {
    auto created = Context::create({.database = database});
    require(created.code());
    context = *std::move(created);
    const auto square = [&](std::vector<float>& data) { return row_major(data.data(), size, size); };
    require(context.gemm(square(x), square(y), square(z)).code());
  });
}

// Runs `body` in a child, so that this process stays one that has never called the library or SQLite.
// A first call then pays for finding the CPU, and for every page that it touches.
template <typename Body>
double in_child(const Body& body) {
  static auto* const result = static_cast<double*>(
      mmap(nullptr, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  std::fflush(stdout);
  if (fork() == 0) {
    *result = body();
    _exit(0);
  }
  int status = -1;
  wait(&status);
  return status == 0 ? *result : -1;
}

bool time_first_calls(const std::string& database) {
  const double filled = in_child([&] {
    const absl::Status status = fill_database(database);
    if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
    return status.ok() ? 0 : -1;
  });
  if (filled < 0) return false;
  std::printf("With %d measurements of %d problems, in the page cache:\n", kProblems * kRunsOfEach,
              kProblems);
  for (const auto& [name, size] : {std::pair{"open and first call, of a stored problem", 16},
                                   {"open and first call, of an unseen problem", 17}}) {
    std::vector<double> seconds(21);
    for (double& sample : seconds) {
      sample = in_child([&, size = size] { return first_call(database.c_str(), size); });
      if (sample < 0) return false;
    }
    report(name, seconds, 1e3, "ms");
  }
  return true;
}

}  // namespace

int main() {
  std::string folder = std::filesystem::temp_directory_path() / "gemmbench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    std::perror(folder.c_str());
    return 1;
  }
  std::printf("Each figure is a median, with the least and the greatest sample.\n");
  const bool ok = time_first_calls(folder + "/gemm.db");
  std::filesystem::remove_all(folder);
  std::printf("Warm:\n");
  time_warm_calls();
  return ok ? 0 : 1;
}
