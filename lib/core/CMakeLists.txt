gd_library(gd_core
  SOURCES backend.cc config.cc container.cc dtype.cc problem.cc problem_text.cc
  DEPS absl::status absl::statusor absl::strings absl::str_format)
target_compile_definitions(gd_core PUBLIC GD_RELEASE="${PROJECT_VERSION}")
