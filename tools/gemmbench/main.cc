// gemmbench: races gemmdispatch against the other libraries on this machine.

#include <CLI/CLI.hpp>
#include <cstdlib>

#include "../exit_code.h"
#include "benchmark.h"
#include "peers/peer.h"
#include "worker.h"

namespace gd {
namespace {

// Where install-peers puts them.
std::string default_peers_folder() {
  const char* home = std::getenv("HOME");
  return std::string(home == nullptr ? "" : home) + "/.cache/gemmdispatch/peers";
}

int run(int argc, char** argv) {
  BenchOptions options;
  options.command_line.assign(argv, argv + argc);
  options.peers_folder = default_peers_folder();

  CLI::App app("Races gemmdispatch against the other GEMM libraries on this machine.", "gemmbench");
  app.set_version_flag("--version", "gemmbench " GD_RELEASE);
  app.add_option(
      "PROBLEM", options.workload,
      "M,N,K,B,dtype[,word...], a CSV file or a shipped workload such as bert; else the device's suite");
  app.add_option("--device", options.device, "cpu (the default), cuda[:N] or opencl[:N]")
      ->transform([](std::string text) { return CLI::detail::to_lower(std::move(text)); });
  CLI::Option* db = app.add_option("--db", options.db, "The database; else the one that applications get");
  app.add_flag("--untuned", options.untuned, "Use no database and no shipped tables")->excludes(db);
  app.add_option("--dtype", options.dtype, "The type of problems that name none");
  app.add_option("--class", options.classes, "Only these classes of the workload")
      ->delimiter(',')
      ->allow_extra_args(false);
  CLI::Option* random =
      app.add_option("--random", options.random, "Draw so many fresh shapes like the workload's")
          ->check(CLI::Range(1, 100000));
  app.add_option("--seed", options.seed, "Which fresh shapes")->needs(random);
  app.add_option("--threads", options.threads, "CPU threads, for every library")->check(CLI::Range(1, 4096));
  app.add_option("--seconds", options.seconds, "The time to race each shape for, after setting it up")
      ->check(CLI::Range(0.001, 3600.0))
      ->capture_default_str();
  app.add_flag("--plan", options.planned, "Run a gd_plan, and give LIBXSMM its kernel beforehand");
  app.add_flag("--cold", options.cold, "On the CPU, rotate through 512 MB of operands");
  app.add_option("--peer", options.peers, "Only these peers, or `none`")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--peers-folder", options.peers_folder, "Where install-peers put the CPU libraries")
      ->envname("GEMMBENCH_PEERS");
  app.add_flag("--json", options.json, "Print the results as JSON");
  int worker = kOurWorker;
  const CLI::Option* is_worker = app.add_option("--worker", worker)
                                     ->check(CLI::Range(kOurWorker, int{std::size(kMethods)} - 1))
                                     ->group("");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (*is_worker) return serve(options, worker);

  const absl::Status status = run_benchmark(options);
  return exit_code("gemmbench", status, absl::IsInvalidArgument(status));
}

}  // namespace
}  // namespace gd

int main(int argc, char** argv) { return gd::guarded_main("gemmbench", gd::run, argc, argv); }
