// Races the drop-in against a BLAS on random shapes, in one process, and against gd_gemm on a tiny one.
//
//   example_blas_race LIBRARY [SEED [PREFIX]]     such as libopenblas.so.0; SciPy's has the prefix scipy_
#include <dlfcn.h>
#include <gemmdispatch/gemmdispatch.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <string>
#include <vector>

namespace {

template <typename Real>
using Gemm = void(const char*, const char*, const int*, const int*, const int*, const Real*, const Real*,
                  const int*, const Real*, const int*, const Real*, Real*, const int*);
template <typename Real>
using Gemv = void(const char*, const int*, const int*, const Real*, const Real*, const int*, const Real*,
                  const int*, const Real*, Real*, const int*);

// Column-major. A GEMV has a `k` of 0.
struct Shape {
  int m, n, k;
  char trans_a, trans_b;
  int increment;
};

struct Group {
  const char* name;
  bool is_gemm;
  int least, most;  // of each size
  int increment = 1;
  int shapes_in_turn = 1;  // many make each call the first of its shape, as in a factorisation
};

constexpr Group kGroups[] = {{"GEMM, 2 to 16", true, 2, 16},
                             {"GEMM, 16 to 128", true, 16, 128},
                             {"GEMM, 128 to 1,500", true, 128, 1500},
                             {"GEMM, 2 to 2,000", true, 2, 2000},
                             {"GEMV, 2 to 32", false, 2, 32},
                             {"GEMV, 32 to 512", false, 32, 512},
                             {"GEMV, 512 to 4,000", false, 512, 4000},
                             {"GEMV, 8 to 512, increment 3", false, 8, 512, 3},
                             {"GEMM, 2 to 64, no shape repeated", true, 2, 64, 1, 4000},
                             {"GEMV, 8 to 256, no shape repeated", false, 8, 256, 1, 4000}};
constexpr int kShapesInGroup = 16;

double seconds_of(const std::function<void(int)>& run, int repeats) {
  const auto start = std::chrono::steady_clock::now();
  run(repeats);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

// The median seconds of each, over rounds in which they take turns.
std::pair<double, double> race(const std::function<void(int)>& first, const std::function<void(int)>& second,
                               int rounds = 7) {
  first(1);
  second(1);
  const int repeats = 1 + 1e-3 / seconds_of(second, 2);
  std::vector<double> firsts, seconds;
  for (int round = 0; round < rounds; ++round) {
    firsts.push_back(seconds_of(first, repeats));
    seconds.push_back(seconds_of(second, repeats));
  }
  std::ranges::sort(firsts);
  std::ranges::sort(seconds);
  return {firsts[rounds / 2], seconds[rounds / 2]};
}

void* find(void* library, const std::string& name) {
  if (void* const function = dlsym(library, name.c_str())) return function;
  std::fprintf(stderr, "%s\n", dlerror());
  std::exit(1);
}

// Gives the BLAS's time over ours.
template <typename Real>
double race_shapes(void* blas, const std::string& name, const Group& group,
                   const std::vector<Shape>& shapes) {
  const size_t elements = size_t{1} * group.most * group.most;
  static std::vector<Real> a, b, c;
  for (auto* matrix : {&a, &b, &c}) matrix->resize(std::max(elements, matrix->size()), 1);
  const auto calls_of = [&](void* library) {
    return [&, function = find(library, name)](int repeats) {
      const Real one = 1, zero = 0;
      for (int i = 0; i < repeats; ++i) {
        for (const auto& [m, n, k, trans_a, trans_b, increment] : shapes) {
          if (group.is_gemm) {
            reinterpret_cast<Gemm<Real>*>(function)(&trans_a, &trans_b, &m, &n, &k, &one, a.data(),
                                                    trans_a == 'N' ? &m : &k, b.data(),
                                                    trans_b == 'N' ? &k : &n, &zero, c.data(), &m);
          } else {
            reinterpret_cast<Gemv<Real>*>(function)(&trans_a, &m, &n, &one, a.data(), &m, b.data(),
                                                    &increment, &zero, c.data(), &increment);
          }
        }
      }
    };
  };
  const auto [ours, theirs] = race(calls_of(RTLD_DEFAULT), calls_of(blas));
  const Shape& s = shapes[0];
  std::fprintf(stderr, "  %s %c%c %4d %4d %4d: %10.3f us against %10.3f, %.2f\n", name.c_str(), s.trans_a,
               group.is_gemm ? s.trans_b : ' ', s.m, s.n, s.k, ours * 1e6 / shapes.size(),
               theirs * 1e6 / shapes.size(), theirs / ours);
  return theirs / ours;
}

void race_group(void* blas, const std::string& prefix, const Group& group, std::mt19937& random) {
  std::uniform_real_distribution<double> logarithm(std::log(group.least), std::log(group.most));
  const auto size = [&] { return static_cast<int>(std::lround(std::exp(logarithm(random)))); };
  std::vector<double> gains(group.shapes_in_turn > 1 ? 2 : kShapesInGroup);
  double log_sum = 0;
  for (size_t i = 0; i < gains.size(); ++i) {
    std::vector<Shape> shapes(group.shapes_in_turn);
    for (Shape& shape : shapes)
      shape = {size(),         size(), group.is_gemm ? size() : 0, "NT"[random() % 2], "NT"[random() % 2],
               group.increment};
    const std::string name = prefix + "sd"[i % 2] + (group.is_gemm ? "gemm_" : "gemv_");
    gains[i] = (i % 2 == 0 ? race_shapes<float> : race_shapes<double>)(blas, name, group, shapes);
    log_sum += std::log(gains[i]);
  }
  std::printf("%-36s %5.2f (%.2f to %.2f)\n", group.name, std::exp(log_sum / gains.size()),
              std::ranges::min(gains), std::ranges::max(gains));
}

// `call` multiplies `rows` by 4 by 4, through the drop-in.
template <typename Call>
void race_own_interface(const char* name, int rows, const Call& call) {
  float x[16] = {}, y[16] = {}, z[16];
  const auto through_drop_in = [&](int repeats) {
    for (int i = 0; i < repeats; ++i) call(x, y, z);
  };
  const auto directly = [&](int repeats) {
    for (int i = 0; i < repeats; ++i) {
      const gd_matrix a = gd_row_major(y, GD_F32, rows, 4), b = gd_row_major(x, GD_F32, 4, 4),
                      c = gd_row_major(z, GD_F32, rows, 4);
      gd_gemm(nullptr, 1, &a, &b, 0, &c, nullptr);
    }
  };
  const auto [drop_in, direct] = race(through_drop_in, directly, 201);
  std::printf("%dx4x4 f32: %.1f ns through %s, %.1f ns through gd_gemm\n", rows, drop_in * 1e9, name,
              direct * 1e9);
}

void race_own_interface(const std::string& prefix) {
  const auto sgemm = reinterpret_cast<Gemm<float>*>(find(RTLD_DEFAULT, prefix + "sgemm_"));
  const auto sgemv = reinterpret_cast<Gemv<float>*>(find(RTLD_DEFAULT, prefix + "sgemv_"));
  const int size = 4, step = 1;
  const float one = 1, zero = 0;
  race_own_interface("sgemm_", 4, [&](float* x, float* y, float* z) {
    sgemm("N", "N", &size, &size, &size, &one, x, &size, y, &size, &zero, z, &size);
  });
  race_own_interface("sgemv_", 1, [&](float* x, float* y, float* z) {
    sgemv("N", &size, &size, &one, x, &size, y, &step, &zero, z, &step);
  });
}

}  // namespace

int main(int argc, char** argv) {
  void* const blas = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (blas == nullptr) {
    std::fprintf(stderr, "%s\n", argc > 1 ? dlerror() : "usage: example_blas_race LIBRARY [SEED [PREFIX]]");
    return 2;
  }
  std::mt19937 random(argc > 2 ? std::strtoul(argv[2], nullptr, 10) : 1);
  const std::string prefix = argc > 3 ? argv[3] : "";
  race_own_interface(prefix);
  std::puts("Our speed over the BLAS's: the geometric mean, the least and the greatest");
  for (const Group& group : kGroups) race_group(blas, prefix, group, random);
  return 0;
}
