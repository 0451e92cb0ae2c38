// A program that calls BLAS in the way that its argument names, and then lists its threads. It is linked with
// and without OpenMP.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <gemmdispatch/gemmdispatch.hpp>
#include <string>
#include <thread>
#include <vector>

extern "C" {
void run_in_region(void (*body)());
void cblas_sgemm(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*,
                 int);
void sgemm_(const char*, const char*, const int*, const int*, const int*, const float*, const float*,
            const int*, const float*, const int*, const float*, float*, const int*);
}

namespace {

constexpr int kRowMajor = 101, kColumnMajor = 102, kNoTrans = 111, kTrans = 112;

void multiply(int size = 400) {
  const std::vector<float> ones(size * size, 1);
  std::vector<float> c(ones.size());
  cblas_sgemm(kRowMajor, kNoTrans, kNoTrans, size, size, size, 1, ones.data(), size, ones.data(), size, 0,
              c.data(), size);
  if (std::ranges::count(c, size) != std::ssize(c)) std::abort();
}

void multiply_around_fork() {
  multiply();
  if (fork() == 0) {
    alarm(60);
    multiply();
    _exit(0);
  }
  int status = -1;
  if (wait(&status) < 0 || status != 0) std::abort();
}

void multiply_on_many_threads() {
  std::vector<std::jthread> threads(32);
  for (auto& thread : threads) thread = std::jthread(multiply, 100);
}

// 24,40,56,1,f32,NT, five times. Each leading dimension of C is its own, so that each call looks its config
// up.
void multiply_through_each_interface() {
  const int m = 24, n = 40, k = 56, ldc = 56;
  static float x[m * k], w[n * k], y[m * ldc];
  cblas_sgemm(kRowMajor, kNoTrans, kTrans, m, n, k, 1, x, k, w, k, 0, y, 48);
  cblas_sgemm(kColumnMajor, kTrans, kNoTrans, n, m, k, 1, w, k, x, k, 0, y, 52);
  const float one = 1, zero = 0;
  sgemm_("T", "N", &n, &m, &k, &one, w, &k, x, &k, &zero, y, &ldc);

  using gemmdispatch::row_major;
  const gd_matrix a = row_major(x, m, k), b = row_major(w, n, k).transposed(), c = row_major(y, m, n);
  if (gd_gemm(nullptr, 1, &a, &b, 0, &c, nullptr) != GD_OK) std::abort();
  if (!gemmdispatch::gemm(a, b, row_major(y, m, n, 44)).ok()) std::abort();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string way = argc > 1 ? argv[1] : "";
  if (way == "once") multiply();
  if (way == "region") run_in_region([] { multiply(); });
  if (way == "fork") multiply_around_fork();
  if (way == "many") multiply_on_many_threads();
  if (way == "interfaces") multiply_through_each_interface();
  if (way == "invalid")
    cblas_sgemm(kColumnMajor, kNoTrans, kNoTrans, 1, 1, -1, 1, nullptr, 1, nullptr, 1, 0, nullptr, 1);

  int ours = 0, others = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    ++(name == "gemmdispatch" ? ours : others);
  }
  std::printf("%d threads, %d of them ours\n", ours + others, ours);
  return 0;
}
