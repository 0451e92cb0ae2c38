#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>

#include "gtest/gtest.h"

namespace gd {

// Gives each test an empty folder. Names are relative to it, unless they are absolute.
class ScratchTest : public ::testing::Test {
 protected:
  ScratchTest() {
    std::string parent = ::testing::TempDir() + "gemmdispatch-XXXXXX";
    if (mkdtemp(parent.data()) == nullptr) throw std::system_error(errno, std::generic_category(), parent);
    folder_ = std::filesystem::path(parent) / "home";
    create_directory(folder_);
  }
  ~ScratchTest() override {
    std::error_code ignored;
    remove_all(folder_.parent_path(), ignored);
  }

  std::string path(const std::string& name) const { return folder_ / name; }

  std::string read(const std::string& name) const {
    std::ifstream file(path(name), std::ios::binary);
    EXPECT_TRUE(file.is_open()) << name;
    return (std::ostringstream() << file.rdbuf()).str();
  }

  void write(const std::string& name, const std::string& content) const {
    create_directories((folder_ / name).parent_path());
    EXPECT_TRUE(std::ofstream(path(name), std::ios::binary) << content) << name;
  }

  // Its parent is the test's too, for files that must not show in the folder.
  std::filesystem::path folder_;
};

}  // namespace gd
