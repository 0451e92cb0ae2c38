// gemmdb query: the config that each device would run for a problem, and why.

#include <algorithm>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "answer.h"
#include "command.h"
#include "core/status.h"
#include "device_option.h"
#include "json.h"
#include "report/text_table.h"

namespace gd {
namespace {

void print_table(const std::vector<Answer>& answers, const Problem& problem) {
  TextTable table({"device", "source", ">ms", ">GFLOP/s", "config"});
  for (const Answer& a : answers) {
    table.add({describe(a.device), to_string(a.source), a.timed ? format_figure(a.timed->time_ms) : "-",
               a.timed ? format_figure(gflops(problem, a.timed->time_ms)) : "-", to_string(a.config)});
  }
  std::cout << table.str();
}

void print_explanation(const Answer& answer) {
  std::cout << '\n'
            << printable(describe(answer.device)) << "\n  " << to_string(answer.source) << ": "
            << printable(answer.reason) << '\n';
  const auto ratio = [&](double time_ms) {
    return absl::StrFormat("%.2fx", time_ms / answer.timed->time_ms);
  };
  if (answer.timed && answer.timed->default_ms > 0) {
    std::cout << "  The default took " << format_figure(answer.timed->default_ms) << " ms, "
              << ratio(answer.timed->default_ms) << " as long.\n";
  }
  if (!answer.launches.empty()) {
    TextTable table({">us", "grid", "block", ">registers", ">shared bytes", ">occupancy", "name"});
    for (const KernelLaunch& k : answer.launches) {
      table.add({format_figure(k.time_us), absl::StrJoin(k.grid, ","), absl::StrJoin(k.block, ","),
                 absl::StrCat(k.registers), absl::StrCat(k.shared_bytes),
                 absl::StrFormat("%.0f%%", 100 * k.occupancy), k.name});
    }
    std::cout << "  Kernels launched\n" << table.str("    ");
  }
  if (!answer.runners_up.empty()) {
    TextTable table({">ms", ">vs winner", "config"});
    for (const Measurement& m : answer.runners_up)
      table.add({format_figure(m.time_ms), ratio(m.time_ms), to_string(m.config)});
    std::cout << "  Runners-up\n" << table.str("    ");
  }
  if (!answer.passed_over.empty()) std::cout << "  Passed over\n";
  for (const auto& [row, reason] : answer.passed_over) {
    std::cout << "    "
              << printable(absl::StrCat(row.config, " (", row.problem, ", from ", row.source, "): ", reason))
              << '\n';
  }
}

Json to_json(const Answer& answer, const Problem& problem) {
  Json json = {{"device", answer.device.name},
               {"backend", answer.device.backend},
               {"problem", to_string(problem)},
               {"source", to_string(answer.source)}};
  json.update(config_json(answer.config));
  json["time_ms"] = answer.timed ? Json(answer.timed->time_ms) : Json();
  json["gflops"] = answer.timed ? Json(gflops(problem, answer.timed->time_ms)) : Json();
  return json;
}

Json explanation_json(const Answer& answer) {
  Json launches = Json::array();
  for (const KernelLaunch& k : answer.launches) {
    launches.push_back({{"name", k.name},
                        {"grid", k.grid},
                        {"block", k.block},
                        {"registers", k.registers},
                        {"shared_bytes", k.shared_bytes},
                        {"occupancy", k.occupancy},
                        {"time_us", k.time_us}});
  }
  Json runners_up = Json::array();
  for (const Measurement& m : answer.runners_up)
    runners_up.emplace_back(config_json(m.config))["time_ms"] = m.time_ms;
  Json passed_over = Json::array();
  for (const auto& [row, reason] : answer.passed_over) {
    passed_over.push_back({{"problem", row.problem},
                           {"threads", row.threads},
                           {"tuner", row.source},
                           {"stored_config", row.config},
                           {"reason", reason}});
  }
  return {{"reason", answer.reason},
          {"default_ms", positive_or_null(answer.timed ? answer.timed->default_ms : 0)},
          {"launches", std::move(launches)},
          {"runners_up", std::move(runners_up)},
          {"passed_over", std::move(passed_over)}};
}

class QueryCommand : public Command {
 public:
  Usage usage() override {
    return {"query",
            "Show the config that each device would run for a problem",
            {{.name = "PROBLEM",
              .help = "M,N,K,B,dtype[,word...], such as 1024,1024,1024,1,f16",
              .target = &problem_,
              .required = true},
             {"--device", "Only this device", &device_, "NAME"},
             {"--threads", "The CPU's thread count; else all that may be used", &threads_, "N"},
             {"--explain", "Add the reason, the runners-up and the rows passed over", &explain_}}};
  }

  absl::Status run(const CommonOptions& common) override {
    const absl::StatusOr<Problem> problem = parse_problem(problem_);
    GD_RETURN_IF_ERROR(as_usage(problem.status()));
    if (threads_ < 0) return usage_error("--threads must not be negative");
    GD_ASSIGN_OR_RETURN(const Database database, common.open_for_reading());
    GD_ASSIGN_OR_RETURN(const DeviceFilter wanted, device_filter(device_, database));
    GD_ASSIGN_OR_RETURN(Answers answers, find_answers(database, *problem, wanted, threads_));
    if (explain_) {
      for (Answer& answer : answers.found) GD_RETURN_IF_ERROR(explain(database, *problem, answer));
    }

    print(answers.found, *problem, common.json);
    if (explain_ || answers.found.empty()) {
      for (const auto& [device, why] : answers.missing) {
        std::cerr << printable(absl::StrCat("no answer for ", describe(device), ": ", why.message())) << '\n';
      }
    }
    return answers.found.empty() ? absl::NotFoundError("no device has an answer for " + to_string(*problem))
                                 : absl::OkStatus();
  }

 private:
  void print(const std::vector<Answer>& answers, const Problem& problem, bool as_json) const {
    if (as_json) {
      Json json = Json::array();
      for (const Answer& answer : answers) {
        json.push_back(to_json(answer, problem));
        if (explain_) json.back().update(explanation_json(answer));
      }
      print_json(json);
    } else if (!answers.empty()) {
      print_table(answers, problem);
      if (explain_) std::ranges::for_each(answers, print_explanation);
    }
  }

  std::string problem_;
  std::string device_;
  int threads_ = 0;
  bool explain_ = false;
};

}  // namespace

std::unique_ptr<Command> make_query_command() { return std::make_unique<QueryCommand>(); }

}  // namespace gd
