// gemmdb: tunes GEMM kernels, imports other tuners' results, and answers questions about them.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <type_traits>

#include "../exit_code.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "command.h"

namespace gd {
namespace {

std::vector<std::unique_ptr<Command>> make_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(make_run_command());
  commands.push_back(make_tune_command());
  commands.push_back(make_verify_command());
  commands.push_back(make_import_command());
  commands.push_back(make_query_command());
  commands.push_back(make_summary_command());
  commands.push_back(make_export_command());
  commands.push_back(make_merge_command());
  commands.push_back(make_diff_command());
  commands.push_back(make_sweep_command());
  commands.push_back(make_profile_command());
  commands.push_back(make_workload_command());
  commands.push_back(make_report_command());
  commands.push_back(make_replay_command());
  commands.push_back(make_devices_command());
  return commands;
}

constexpr char kExamples[] =
#include "examples.inc"
    ;

// The lines of examples.sh that begin with the subcommand.
std::string examples_of(const std::string& subcommand) {
  std::string text = "Examples:";
  for (const absl::string_view line : absl::StrSplit(kExamples, '\n')) {
    if (absl::StartsWith(std::string(line) + " ", "gemmdb " + subcommand + " "))
      text.append("\n  ").append(line.data(), line.size());
  }
  return text;
}

void add_option(CLI::App& app, const Option& option) {
  const auto add = [&]<class T>(T* target) {
    if constexpr (std::is_same_v<T, bool>) {
      return app.add_flag(option.name, *target, option.help);
    } else {
      CLI::Option* added = app.add_option(option.name, *target, option.help);
      // `--param kc=64 FILE` gives --param one value.
      if (!added->get_positional()) added->allow_extra_args(false);
      return *target == T() ? added : added->capture_default_str();
    }
  };
  CLI::Option* added = std::visit(add, option.target)->required(option.required);
  if (!option.value_name.empty() || added->get_positional()) added->type_name(option.value_name);
  // An empty value is usually a script's unset variable, which must not fall back to a default.
  if (added->get_expected_min() > 0)
    added->check([](const std::string& value) { return value.empty() ? "the value is empty" : ""; });
  if (!option.choices.empty())
    added->type_name(absl::StrJoin(option.choices, "|"))
        ->transform(CLI::IsMember(option.choices, CLI::ignore_case).description(""));
}

int run(int argc, char** argv) {
  CLI::App app("Tunes GEMM kernels, imports other tuners' results, and says which kernel is fastest.",
               "gemmdb");
  app.set_version_flag("--version", "gemmdb " GD_RELEASE);
  app.require_subcommand(0, 1);
  app.footer("`gemmdb SUBCOMMAND --help` lists its options, with examples.");

  CommonOptions common;
  Command* selected = nullptr;
  const std::vector<std::unique_ptr<Command>> commands = make_commands();
  for (const auto& command : commands) {
    const Usage usage = command->usage();
    CLI::App& subcommand = *app.add_subcommand(usage.name, usage.summary);
    for (const Option& option : usage.options) add_option(subcommand, option);
    add_option(subcommand,
               {"--db", "The database; else GEMMDISPATCH_DB, else ~/.local/share/gemmdispatch/gemm.db",
                &common.db, "FILE"});
    add_option(subcommand, {"--json", "Print the results as JSON", &common.json});
    if (usage.verbatim != nullptr && argc > 1 && argv[1] == usage.name) {
      char** const dashes = std::find(argv, argv + argc, std::string_view("--"));
      if (dashes != argv + argc) usage.verbatim->assign(dashes + 1, argv + argc);
      argc = dashes - argv;
    }
    subcommand.footer(examples_of(usage.name));
    subcommand.callback([&selected, &command] { selected = command.get(); });
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (selected == nullptr) {
    std::cerr << app.help();
    return kWrongUsage;
  }

  const absl::Status status = selected->run(common);
  return exit_code("gemmdb", status, is_usage_error(status));
}

}  // namespace
}  // namespace gd

int main(int argc, char** argv) { return gd::guarded_main("gemmdb", gd::run, argc, argv); }
