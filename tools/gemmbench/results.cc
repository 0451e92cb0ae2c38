#include "results.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <optional>

#include "../gemmdb/json.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "report/text_table.h"

namespace gd {
namespace {

constexpr size_t kWorstShown = 8;

using Figure = std::optional<double>;

double gflops(const ShapeResult& result, const Entrant& entrant) {
  return gflops(result.shape.problem, entrant.ms);
}

// The peer with the least of this time; null if none has one.
const Entrant* best_peer(const Lineup& lineup, double Entrant::*time = &Entrant::ms) {
  const Entrant* best = nullptr;
  for (const Entrant& peer : lineup.peers) {
    if (peer.*time > 0 && (best == nullptr || peer.*time < best->*time)) best = &peer;
  }
  return best;
}

// The limit that allows the least speed.
const Entrant* ceiling(const Lineup& lineup) {
  const auto found = std::ranges::max_element(lineup.ceilings, {}, &Entrant::ms);
  return found == lineup.ceilings.end() ? nullptr : &*found;
}

// Above 1 where we are faster.
Figure ratio(const Lineup& lineup, const Entrant* other) {
  return other != nullptr && other->ms > 0 ? Figure(other->ms / lineup.ours.ms) : std::nullopt;
}

Figure ratio_to_best(const ShapeResult& result) { return ratio(result.lineup, best_peer(result.lineup)); }

class GeometricMean {
 public:
  void add(Figure figure) {
    if (!figure) return;
    logs_ += std::log(*figure);
    ++count_;
  }
  Figure value() const { return count_ == 0 ? std::nullopt : Figure(std::exp(logs_ / count_)); }

 private:
  double logs_ = 0;
  int count_ = 0;
};

struct ClassMeans {
  std::string name;
  int shapes = 0;
  std::map<std::string, GeometricMean> peers;
  GeometricMean best;
  Figure worst;

  void add(const ShapeResult& result) {
    ++shapes;
    for (const Entrant& peer : result.lineup.peers) peers[peer.name].add(ratio(result.lineup, &peer));
    const Figure to_best = ratio_to_best(result);
    best.add(to_best);
    if (to_best && (!worst || *to_best < *worst)) worst = to_best;
  }
};

// In the workload's order, and then all together.
std::vector<ClassMeans> class_means(const Results& results) {
  std::vector<ClassMeans> classes;
  ClassMeans all{"all"};
  for (const ShapeResult& result : results.shapes) {
    all.add(result);
    if (result.shape.group.empty()) continue;
    const auto found = std::ranges::find(classes, result.shape.group, &ClassMeans::name);
    (found == classes.end() ? classes.emplace_back(ClassMeans{result.shape.group}) : *found).add(result);
  }
  classes.push_back(all);
  return classes;
}

std::string times(Figure figure) { return figure ? absl::StrFormat("%.2fx", *figure) : "-"; }

std::string ceiling_cell(const Lineup& lineup) {
  const Entrant* limit = ceiling(lineup);
  return absl::StrFormat("%.0f%% %s", 100 * limit->ms / lineup.ours.ms, limit->name);
}

std::string host_cell(const Lineup& lineup) {
  const Entrant* peer = best_peer(lineup, &Entrant::host_ms);
  return absl::StrFormat("%.1f / %s", lineup.ours.host_ms * 1000,
                         peer == nullptr ? "-" : absl::StrFormat("%.1f", peer->host_ms * 1000));
}

std::vector<std::string> with_peers(std::vector<std::string> headings, const Lineup& lineup) {
  for (const Entrant& peer : lineup.peers) headings.push_back(">" + peer.name);
  headings.emplace_back(">best");
  return headings;
}

void print_shapes(const Results& results) {
  const Lineup& first = results.shapes[0].lineup;
  const bool on_cpu = !first.ceilings.empty();
  std::vector<std::string> headings = with_peers({"class", "problem", ">us", ">GFLOP/s"}, first);
  headings.insert(headings.end(), {on_cpu ? ">ceiling" : ">host us, ours / peer's", "source", "config"});
  TextTable table(headings);
  for (const ShapeResult& result : results.shapes) {
    const Lineup& lineup = result.lineup;
    std::vector<std::string> cells = {result.shape.group, to_string(result.shape.problem),
                                      format_figure(lineup.ours.ms * 1000),
                                      format_figure(gflops(result, lineup.ours))};
    for (const Entrant& peer : lineup.peers) {
      cells.push_back(peer.status.ok() || absl::IsUnimplemented(peer.status) ? times(ratio(lineup, &peer))
                                                                             : "failed");
    }
    cells.insert(cells.end(),
                 {times(ratio_to_best(result)), on_cpu ? ceiling_cell(lineup) : host_cell(lineup),
                  lineup.source, lineup.ours.method});
    table.add(cells);
  }
  std::cout << '\n' << table.str();
}

void print_means(const Results& results) {
  const Lineup& first = results.shapes[0].lineup;
  std::vector<std::string> headings = with_peers({"geometric means", ">shapes"}, first);
  headings.emplace_back(">worst");
  TextTable table(headings);
  for (ClassMeans& means : class_means(results)) {
    std::vector<std::string> cells = {means.name, std::to_string(means.shapes)};
    for (const Entrant& peer : first.peers) cells.push_back(times(means.peers[peer.name].value()));
    cells.insert(cells.end(), {times(means.best.value()), times(means.worst)});
    table.add(cells);
  }
  std::cout << '\n' << table.str();
}

void print_worst(const Results& results) {
  std::multimap<double, const ShapeResult*> by_ratio;
  for (const ShapeResult& result : results.shapes) {
    if (const Figure figure = ratio_to_best(result)) by_ratio.emplace(*figure, &result);
  }
  if (by_ratio.size() < 2) return;
  TextTable table({"worst shapes", ">ratio", ">GFLOP/s", ">peer's", "peer"});
  size_t shown = 0;
  for (const auto& [figure, result] : by_ratio) {
    if (shown++ == kWorstShown) break;
    const Entrant& peer = *best_peer(result->lineup);
    table.add({to_string(result->shape.problem), times(figure),
               format_figure(gflops(*result, result->lineup.ours)), format_figure(gflops(*result, peer)),
               peer.name + (peer.method.empty() ? "" : ", ") + peer.method});
  }
  std::cout << '\n' << table.str();
}

Json to_json(Figure figure) { return figure ? Json(*figure) : Json(); }

Json to_json(const ShapeResult& result, const Entrant& entrant) {
  Json json = Json::object();
  if (!entrant.status.ok()) {
    json["error"] = std::string(entrant.status.message());
    return json;
  }
  json["time_ms"] = entrant.ms;
  json["gflops"] = gflops(result, entrant);
  if (entrant.host_ms > 0) json["host_us"] = entrant.host_ms * 1000;
  if (&entrant == &result.lineup.ours) return json;
  json["ratio"] = to_json(ratio(result.lineup, &entrant));
  if (!entrant.method.empty()) json["method"] = entrant.method;
  return json;
}

Json to_json(const ShapeResult& result) {
  const Lineup& lineup = result.lineup;
  Json json;
  json["class"] = result.shape.group;
  json["problem"] = to_string(result.shape.problem);
  json["source"] = lineup.source;
  json["config"] = lineup.ours.method;
  json.update(to_json(result, lineup.ours));
  json["ratio_to_best"] = to_json(ratio_to_best(result));
  json["peers"] = Json::object();
  for (const Entrant& peer : lineup.peers) json["peers"][peer.name] = to_json(result, peer);
  for (const Entrant& limit : lineup.ceilings) json["ceilings"][limit.name] = to_json(result, limit);
  return json;
}

}  // namespace

std::string brief(const ShapeResult& result) {
  const Lineup& lineup = result.lineup;
  std::string line = absl::StrFormat("%s us", format_figure(lineup.ours.ms * 1000));
  if (const Entrant* peer = best_peer(lineup)) {
    absl::StrAppendFormat(&line, ", %s %s", times(ratio(lineup, peer)), peer->name);
  }
  absl::StrAppendFormat(&line, " (%s)", lineup.ours.method);
  for (const Entrant& peer : lineup.peers) {
    if (peer.status.ok() || absl::IsUnimplemented(peer.status)) continue;
    absl::StrAppendFormat(&line, "\n  %s failed: %s", peer.name, peer.status.message());
  }
  return line;
}

void print_tables(const Results& results) {
  std::cout << results.device.name << " (" << results.device.family << ")"
            << (results.threads > 0 ? absl::StrFormat(", threads: %d", results.threads) : "") << '\n';
  for (const std::string& note : results.notes) std::cout << note << '\n';
  if (results.shapes.empty()) return;
  print_shapes(results);
  if (results.shapes[0].lineup.peers.empty()) return;
  print_means(results);
  print_worst(results);
}

void print_as_json(const Results& results) {
  Json json;
  json["device"] = results.device.name;
  json["family"] = results.device.family;
  json["threads"] = results.threads;
  json["notes"] = results.notes;
  json["shapes"] = Json::array();
  for (const ShapeResult& result : results.shapes) json["shapes"].push_back(to_json(result));
  for (const ClassMeans& means : class_means(results)) {
    Json& each = json["classes"].emplace_back();
    each["class"] = means.name;
    each["shapes"] = means.shapes;
    each["ratio_to_best"] = to_json(means.best.value());
    each["worst_ratio"] = to_json(means.worst);
    each["ratios"] = Json::object();
    for (const auto& [peer, mean] : means.peers) each["ratios"][peer] = to_json(mean.value());
  }
  print_json(json);
}

}  // namespace gd
