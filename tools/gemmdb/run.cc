// gemmdb run: starts a program with the BLAS drop-in preloaded, and says how many of its calls that took.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "blas/tally_file.h"
#include "command.h"
#include "core/module.h"
#include "core/status.h"
#include "dispatch/backends.h"
#include "dispatch/record_file.h"
#include "store/location.h"

namespace gd {
namespace {

namespace fs = std::filesystem;

constexpr char kDropIn[] = "libgemmdispatch_blas.so";

absl::Status system_error(const std::string& what, int code = errno) {
  return absl::FailedPreconditionError(absl::StrCat(what, ": ", std::strerror(code)));
}

void prepend(const char* variable, const std::string& item) {
  const char* const rest = std::getenv(variable);
  setenv(variable, (rest == nullptr || *rest == '\0' ? item : item + ":" + rest).c_str(), 1);
}

absl::Status preload_drop_in() {
  // Our run path finds it in the build tree, an installation and the wheel alike.
  void* const library = open_module(kDropIn);
  const link_map* loaded = nullptr;
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, &loaded) != 0)
    return absl::NotFoundError(dlerror());
  const std::string folder = fs::canonical(loaded->l_name).parent_path();

  // The loader splits LD_PRELOAD at spaces and colons, and its search path at colons and semicolons.
  const bool spaced = folder.find(' ') != std::string::npos;
  if (folder.find_first_of(spaced ? ":;" : ":") != std::string::npos)
    return absl::FailedPreconditionError("the loader cannot preload from a folder with such a name: " +
                                         folder);
  if (spaced) prepend("LD_LIBRARY_PATH", folder);
  prepend("LD_PRELOAD", spaced ? kDropIn : folder + "/" + kDropIn);
  return absl::OkStatus();
}

absl::Status check_runnable(const std::string& program) {
  std::vector<std::string> folders = {""};
  if (const char* const path = std::getenv("PATH"); program.find('/') == std::string::npos)
    folders = absl::StrSplit(path == nullptr ? "/bin:/usr/bin" : path, ':');
  for (const std::string& folder : folders) {
    if (access((fs::path(folder) / program).c_str(), X_OK) == 0) return absl::OkStatus();
  }
  return system_error("cannot run " + program);
}

// The program's processes all add to the file, also those that run one after another.
absl::Status start_recording(const std::string& pattern) {
  if (pattern.find('%') == std::string::npos)
    GD_RETURN_IF_ERROR(RecordFile::open(pattern, std::chrono::system_clock::now()).status());
  const fs::path here = absl::StrReplaceAll(fs::current_path().string(), {{"%", "%%"}});
  setenv("GEMMDISPATCH_RECORD", ("+" + (here / pattern).string()).c_str(), 1);
  return absl::OkStatus();
}

// Gives the exit code that a shell would.
absl::StatusOr<int> run_program(std::vector<std::string> words) {
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  sigset_t awaited, before;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&awaited, signal);
  sigprocmask(SIG_BLOCK, &awaited, &before);
  std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, the exit code would be lost
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &before);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, argv[0], nullptr, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (failure != 0) return system_error("cannot run " + words[0], failure);

  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t signal;
    // Those from the terminal have reached the program too.
    if (sigwaitinfo(&awaited, &signal) > 0 && signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL)
      kill(child, signal.si_signo);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

struct Outcome {
  int exit_code;
  uint64_t gemm_calls = 0, gemv_calls = 0, calls_left = 0;
};

absl::StatusOr<Outcome> run_and_count(const std::vector<std::string>& words) {
  std::string path = fs::absolute(fs::temp_directory_path() / "gemmdb-run-XXXXXX");
  const int file = mkstemp(path.data());
  if (file < 0) return system_error(path);
  const absl::Cleanup remove = [&] { unlink(path.c_str()); };
  // Allocated now, since a write to a mapped page that the disk has no room for would kill the program.
  const int failure = posix_fallocate(file, 0, sizeof(blas::TallyFile));
  void* const mapped = mmap(nullptr, sizeof(blas::TallyFile), PROT_READ, MAP_SHARED, file, 0);
  if (failure != 0 || mapped == MAP_FAILED) return system_error(path, failure != 0 ? failure : errno);
  close(file);
  setenv(blas::kTallyVariable, path.c_str(), 1);

  GD_ASSIGN_OR_RETURN(const int exit_code, run_program(words));
  Outcome outcome{exit_code};
  for (const auto& slot : static_cast<const blas::TallyFile*>(mapped)->slots) {
    outcome.gemm_calls += slot.calls[blas::kGemm];
    outcome.gemv_calls += slot.calls[blas::kGemv];
    outcome.calls_left += slot.calls[blas::kLeft];
  }
  return outcome;
}

class RunCommand final : public Command {
 public:
  Usage usage() override {
    return {.name = "run",
            .summary = "Run a program with its BLAS's GEMM and GEMV replaced by ours",
            .options = {{"PROGRAM", "The program and its arguments, after --", &misplaced_},
                        {"--record", "Write the problems that it computes, as a workload for `tune`",
                         &record_, "FILE"}},
            .verbatim = &words_};
  }

  absl::Status run(const CommonOptions& common) override {
    if (words_.empty() || !misplaced_.empty())
      return usage_error("name the program after --: gemmdb run -- PROGRAM...");
    // The drop-in would only warn of these faults, perhaps hours into the run.
    GD_RETURN_IF_ERROR(open_engine("cpu").status());
    if (locate_database(common.db).named) GD_RETURN_IF_ERROR(common.open_for_reading().status());
    // Absolute, as the program may change its working folder.
    if (!common.db.empty()) setenv("GEMMDISPATCH_DB", fs::absolute(common.db).c_str(), 1);
    GD_RETURN_IF_ERROR(preload_drop_in());
    if (!record_.empty()) {
      // A mistyped command must not cost the earlier recording.
      GD_RETURN_IF_ERROR(check_runnable(words_[0]));
      GD_RETURN_IF_ERROR(refuse_to_overwrite(record_, {}, common));
      GD_RETURN_IF_ERROR(start_recording(record_));
    }
    GD_ASSIGN_OR_RETURN(const Outcome outcome, run_and_count(words_));
    report(outcome, common.json);
    if (outcome.exit_code != 0) std::exit(outcome.exit_code);
    return absl::OkStatus();
  }

 private:
  static void report(const Outcome& outcome, bool json) {
    const auto [exit_code, gemm, gemv, left] = outcome;
    // On one line, so that it can be told from the program's own output.
    if (json) {
      std::cout << absl::StrFormat(
                       R"({"gemm_calls": %d, "gemv_calls": %d, "calls_left": %d, "exit_code": %d})", gemm,
                       gemv, left, exit_code)
                << '\n';
    }
    if (gemm + gemv > 0) {
      std::cerr << absl::StrFormat("gemmdispatch took %d calls: %d GEMM, %d GEMV", gemm + gemv, gemm, gemv);
      if (left > 0) std::cerr << "; it left " << left << " small ones to the program's BLAS";
      std::cerr << '\n';
    } else {
      std::cerr << "warning: gemmdispatch took no BLAS calls: the program made no real GEMM or GEMV call, or "
                   "has its BLAS linked statically\n";
    }
  }

  std::vector<std::string> words_, misplaced_;
  std::string record_;
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace gd
