// What a benchmark found, and how it is printed.
#pragma once

#include <string>
#include <vector>

#include "arena.h"
#include "tune/workload.h"

namespace gd {

struct ShapeResult {
  WorkloadItem shape;
  Lineup lineup;
};

struct Results {
  Device device;
  int threads = 0;
  std::vector<std::string> notes;
  std::vector<ShapeResult> shapes;
};

// One line, for progress.
std::string brief(const ShapeResult& result);

void print_tables(const Results& results);
void print_as_json(const Results& results);

}  // namespace gd
