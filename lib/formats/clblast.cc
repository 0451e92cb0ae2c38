// The JSON files of CLBlast's tuners.
#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "formats/json_value.h"

namespace gd {
namespace {

class ClblastFormat : public Format {
 public:
  bool recognises(std::string_view content) const override {
    return content.starts_with('{') && content.find("\"kernel_family\"") != content.npos;
  }

  absl::Status read(const ResultFile& file) override {
    rapidjson::Document root;
    GD_RETURN_IF_ERROR(parse_json(file.content, root));
    const auto field = [&](const char* key) { return text_of(member(root, key)); };
    const std::string family = field("kernel_family"), device = field("device");
    GD_RETURN_IF_ERROR(check_name("the kernel's family", family));
    GD_RETURN_IF_ERROR(check_name("the device's name", device));
    if (!family.starts_with("xgemm"))
      return absl::InvalidArgumentError(absl::StrCat("its kernel, ", family, ", is not a GEMM"));
    if (field("precision").size() > 2) return absl::InvalidArgumentError("complex types are not supported");
    GD_ASSIGN_OR_RETURN(const Problem problem,
                        parse_problem(absl::StrCat(field("arg_m"), ",", field("arg_n"), ",", field("arg_k"),
                                                   ",1,f", field("precision"))));

    for (const JsonValue& result : elements(member(root, "results"))) {
      Config config = config_of(text_of(member(result, "kernel")), member(result, "parameters"));
      const absl::StatusOr<double> ms = parse_time(text_of(member(result, "time")));
      if (!ms.ok()) {
        file.skip(absl::StrCat(to_string(config), ": ", ms.status().message()));
        continue;
      }
      file.add({.device = {"opencl", device},
                .problem = problem,
                .config = std::move(config),
                .phases = {{"kernel", {*ms}}},
                .source = "clblast",
                .origin = family});
    }
    return absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<Format> make_clblast_format() { return std::make_unique<ClblastFormat>(); }

}  // namespace gd
