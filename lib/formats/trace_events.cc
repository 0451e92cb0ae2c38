#include "formats/trace_events.h"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/status.h"

namespace gd {
namespace {

constexpr int kMaxDepth = 64;
constexpr size_t kMaxInputs = 16;  // no GEMM has more arguments or dimensions
constexpr size_t kMaxDevices = 4096;
constexpr size_t kMaxValueBytes = size_t{64} << 20;

// Receives the JSON's tokens. The depth says where they lie: 1 in the top object, 2 in the list of events
// or devices, 3 in one of them, and 4 in an event's arguments.
class Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  explicit Handler(const TraceVisitor& visit) : visit_(visit) {}

  std::vector<TraceDevice> devices;
  bool found_events = false;
  size_t bytes_since_key = 0;
  const char* passed_limit = nullptr;

  bool StartObject() {
    if (depth_ == 2 && section_ == Section::kDevices) devices.emplace_back();
    if (devices.size() > kMaxDevices) passed_limit = "4,096 devices";
    return descend();
  }
  bool StartArray() {
    if (depth_ == 0) section_ = Section::kEvents, depth_ = 1;  // Chrome's other form: the events alone
    if (depth_ == 1 && section_ == Section::kEvents) found_events = true;
    return descend();
  }
  bool EndObject(rapidjson::SizeType) {
    if (depth_ == 3 && section_ == Section::kEvents) {
      if (event_.phase == "X") passed_limit = visit_(event_);
      // The names' buffers are kept, which spares an allocation for each event.
      event_.name.clear();
      event_.category.clear();
      event_ = {.category = std::move(event_.category), .name = std::move(event_.name)};
    }
    return ascend();
  }
  bool EndArray(rapidjson::SizeType) { return ascend(); }

  bool Key(const char* text, rapidjson::SizeType size, bool) {
    const std::string_view key(text, size);
    bytes_since_key = 0;
    if (depth_ <= 4) target_ = {};
    if (depth_ == 1) {
      section_ = key == "traceEvents"        ? Section::kEvents
                 : key == "deviceProperties" ? Section::kDevices
                                             : Section::kOther;
    } else if (section_ == Section::kDevices && depth_ == 3 && !devices.empty()) {
      aim_in_device(key, devices.back());
    } else if (section_ == Section::kEvents) {
      if (depth_ == 3) aim_in_event(key);
      if (depth_ == 4) aim_in_arguments(key);
      if (depth_ == 5 && (target_.sizes || target_.word)) name_input(key);
    }
    return true;
  }

  bool String(const char* text, rapidjson::SizeType size, bool) {
    if (target_.text) target_.text->assign(text, size);
    if (TraceInput* input = target_.word ? current_input() : nullptr)
      (input->*target_.word).assign(text, size);
    return Default();
  }
  bool Double(double value) {
    if (target_.number) *target_.number = value;
    if (target_.optional) *target_.optional = value;
    return Default();
  }
  bool Int64(int64_t value) {
    if (target_.text) *target_.text = std::to_string(value);
    if (target_.triple && position_ < 3) (*target_.triple)[position_] = value;
    if (TraceInput* input = target_.sizes ? current_input() : nullptr) {
      if ((input->*target_.sizes).size() < kMaxInputs) (input->*target_.sizes).push_back(value);
    }
    return Double(value);
  }
  bool Int(int value) { return Int64(value); }
  bool Uint(unsigned value) { return Int64(value); }
  bool Uint64(uint64_t value) { return Int64(value); }
  // The end of any value.
  bool Default() {
    if (depth_ == 5) ++position_;
    return true;
  }

 private:
  enum class Section : uint8_t { kOther, kEvents, kDevices };

  // Where the value under the last key goes. One member at most is set.
  struct Target {
    std::string* text = nullptr;
    double* number = nullptr;
    std::optional<double>* optional = nullptr;
    std::array<int64_t, 3>* triple = nullptr;
    std::vector<int64_t> TraceInput::*sizes = nullptr;
    std::string TraceInput::*word = nullptr;
  };

  bool descend() {
    if (depth_ == 4) position_ = 0;
    return ++depth_ <= kMaxDepth && passed_limit == nullptr;
  }
  bool ascend() {
    if (--depth_ <= 3) target_ = {};
    return Default();
  }

  void aim_in_device(std::string_view key, TraceDevice& device) {
    if (key == "name") target_.text = &device.name;
    target_.number = key == "id"                            ? &device.id
                     : key == "computeMajor"                ? &device.compute_major
                     : key == "numSms" || key == "smCount"  ? &device.sms
                     : key == "maxThreadsPerMultiprocessor" ? &device.threads_per_sm
                     : key == "regsPerMultiprocessor"       ? &device.registers_per_sm
                     : key == "sharedMemPerMultiprocessor"  ? &device.shared_bytes_per_sm
                                                            : nullptr;
  }

  void aim_in_event(std::string_view key) {
    target_.text = key == "ph"     ? &event_.phase
                   : key == "cat"  ? &event_.category
                   : key == "name" ? &event_.name
                   : key == "pid"  ? &event_.process
                   : key == "tid"  ? &event_.thread
                                   : nullptr;
    target_.number = key == "ts" ? &event_.start_us : key == "dur" ? &event_.duration_us : nullptr;
  }

  void aim_in_arguments(std::string_view key) {
    if (key == "start_time") target_.text = &event_.precise_start;
    target_.number = key == "device"                 ? &event_.device
                     : key == "registers per thread" ? &event_.registers
                     : key == "shared memory"        ? &event_.shared_bytes
                                                     : nullptr;
    target_.optional = key == "correlation" || key == "correlation id" ? &event_.correlation
                       : key == "blocks per SM"                        ? &event_.blocks_per_sm
                       : key.ends_with("achieved occupancy %")         ? &event_.occupancy_percent
                                                                       : nullptr;
    target_.triple = key == "grid" ? &event_.grid : key == "block" ? &event_.block : nullptr;
    target_.sizes = key == "Input Dims" || key == "Input dims" || key == "input_shapes" ? &TraceInput::dims
                    : key == "Input Strides"                                            ? &TraceInput::strides
                                                                                        : nullptr;
    target_.word = key == "Input type" || key == "input_dtypes" ? &TraceInput::type
                   : key == "Concrete Inputs"                   ? &TraceInput::value
                                                                : nullptr;
  }

  // Paddle's inputs are an object's members, not a list's.
  void name_input(std::string_view key) {
    position_ = std::ranges::find(event_.inputs, key, &TraceInput::name) - event_.inputs.begin();
    if (TraceInput* input = current_input()) input->name = key;
  }

  TraceInput* current_input() {
    if (depth_ < 5 || position_ >= kMaxInputs) return nullptr;
    if (position_ >= event_.inputs.size()) event_.inputs.resize(position_ + 1);
    return &event_.inputs[position_];
  }

  const TraceVisitor& visit_;
  int depth_ = 0;
  Section section_ = Section::kOther;
  size_t position_ = 0;  // in the list at depth 5
  Target target_;
  TraceEvent event_;
};

// An InputFile as RapidJSON's input. A zero byte is the end.
struct Stream {
  using Ch = char;

  char Peek() const { return *next; }
  char Take() {
    const char taken = *next;
    if (++next >= end) *this = refilled(*file, *handler, offset);
    return taken;
  }
  size_t Tell() const { return offset - (end - next); }
  // Only parsing in place writes.
  static char* PutBegin() { return nullptr; }
  static void Put(char) {}
  static size_t PutEnd(char*) { return 0; }

  static Stream at_piece(InputFile& file, Handler& handler, size_t offset) {
    handler.bytes_since_key += file.piece().size();
    const std::string_view piece = handler.bytes_since_key > kMaxValueBytes ? "" : file.piece();
    return {piece.data(), piece.data() + piece.size(), offset + piece.size(), &file, &handler};
  }
  [[gnu::noinline]] static Stream refilled(InputFile& file, Handler& handler, size_t offset) {
    file.advance();
    return at_piece(file, handler, offset);
  }

  const char* next;
  const char* end;
  size_t offset;  // of `end`
  InputFile* file;
  Handler* handler;
};

}  // namespace
}  // namespace gd

// Lets the parser keep the stream in registers.
template <>
struct rapidjson::StreamTraits<gd::Stream> {
  enum { copyOptimization = 1 };
};

namespace gd {

absl::StatusOr<std::vector<TraceDevice>> read_trace_events(InputFile& file, const TraceVisitor& visit) {
  Handler handler(visit);
  Stream stream = Stream::at_piece(file, handler, 0);
  const rapidjson::ParseResult result =
      rapidjson::Reader().Parse<rapidjson::kParseTrailingCommasFlag | rapidjson::kParseNanAndInfFlag>(
          stream, handler);
  GD_RETURN_IF_ERROR(file.status());
  if (handler.passed_limit != nullptr)
    return absl::OutOfRangeError(
        absl::StrCat(file.path(), " has more than the limit of ", handler.passed_limit));
  if (result && handler.found_events) return std::move(handler.devices);

  const char* cause = result                                               ? "it has no traceEvents"
                      : handler.bytes_since_key > kMaxValueBytes           ? "a value is over 64 MiB"
                      : result.Code() == rapidjson::kParseErrorTermination ? "it nests over 64 deep"
                      : stream.Tell() == 0 && file.piece().empty()         ? "it is empty"
                      : file.piece().empty()                               ? "it is cut short"
                                                                           : GetParseError_En(result.Code());
  return absl::InvalidArgumentError(
      absl::StrCat(file.path(), " is not a PyTorch or Paddle trace in JSON: ",
                   result ? "" : absl::StrFormat("at byte %d: ", result.Offset()), cause));
}

}  // namespace gd
