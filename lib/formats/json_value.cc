#include "formats/json_value.h"

#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

namespace gd {
namespace {

constexpr int kMaxDepth = 64;
// Each takes 16 bytes, and as many again while its list is read. A million configs of Kernel Tuner fit.
constexpr int64_t kMaxValues = 150'000'000;

// Passes the tokens on to a document for as long as they keep within the limits.
struct Limiter : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Limiter> {
  rapidjson::Document& document;
  int depth = 0;
  int64_t values = 0;

  bool count() { return ++values <= kMaxValues; }
  bool descend() { return ++depth <= kMaxDepth && count(); }

  bool Null() { return count() && document.Null(); }
  bool Bool(bool value) { return count() && document.Bool(value); }
  // RapidJSON's own exact conversion is unsafe on some text, such as `NaN.5`.
  bool RawNumber(const char* text, unsigned size, bool /*copy*/) {
    if (!count()) return false;
    if (int64_t whole = 0; absl::SimpleAtoi({text, size}, &whole)) return document.Int64(whole);
    double value = 0;
    return absl::SimpleAtod({text, size}, &value) && document.Double(value);
  }
  bool String(const char* text, unsigned size, bool copy) {
    return count() && document.String(text, size, copy);
  }
  bool Key(const char* text, unsigned size, bool copy) { return String(text, size, copy); }
  bool StartObject() { return descend() && document.StartObject(); }
  bool StartArray() { return descend() && document.StartArray(); }
  bool EndObject(unsigned size) { return --depth >= 0 && document.EndObject(size); }
  bool EndArray(unsigned size) { return --depth >= 0 && document.EndArray(size); }
};

}  // namespace

absl::Status parse_json(std::string_view text, rapidjson::Document& document) {
  // Python writes NaN, and an interrupted writer leaves a comma.
  constexpr unsigned kFlags = rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag |
                              rapidjson::kParseTrailingCommasFlag;
  Limiter limiter{{}, document};
  rapidjson::ParseResult result;
  auto parse = [&](rapidjson::Document&) {
    rapidjson::MemoryStream stream(text.data(), text.size());
    result = rapidjson::Reader().Parse<kFlags>(stream, limiter);
    return !result.IsError();
  };
  document.Populate(parse);
  if (!result.IsError()) return absl::OkStatus();
  if (limiter.depth > kMaxDepth) return absl::OutOfRangeError("it nests over 64 deep");
  if (limiter.values > kMaxValues) return absl::OutOfRangeError("it has over 150 million keys and values");
  const char* cause = result.Code() == rapidjson::kParseErrorTermination ? "Invalid number."
                                                                         : GetParseError_En(result.Code());
  return absl::InvalidArgumentError(absl::StrFormat("not valid JSON at byte %d: %s", result.Offset(), cause));
}

}  // namespace gd
