#include "runtime/hostcall/batch.hpp"

#include <array>
#include <utility>

namespace flowrun::hostcall {

void Batch::add(std::span<const Word> record) {
  try {
    decode(WordReader{record});
  } catch (const Error& error) {
    runs_.push_back({0, {}, error});
  }
}

void Batch::decode(WordReader reader) {
  const RecordHeader header = unpack_header(reader.word());
  const Word signature = reader.word();
  const Word format_bytes = reader.word();
  if (header.lanes > kMaxLanes || header.arguments > kMaxArguments) throw damaged_record();
  const auto lanes = static_cast<std::size_t>(header.lanes);
  const auto arguments = static_cast<std::size_t>(header.arguments);

  std::string& out = text_for(header.stream);
  if (format_bytes == kNoFormat) {
    for (std::size_t lane = 0; lane < lanes; ++lane) out += reader.text();
    return;
  }

  const Format& format = format_for(reader.bytes(format_bytes), signature, header.arguments);
  const auto columns = reader.words(lanes * arguments);
  std::array<Word, kMaxArguments> values{};
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    for (std::size_t i = 0; i < arguments; ++i) values[i] = columns[i * lanes + lane];
    const std::size_t whole_lines = out.size();
    try {
      format.append(out, values, reader);
    } catch (const Error&) {
      out.resize(whole_lines);
      throw;
    }
    if (header.stream == kAssertStream)
      throw Error{Error::Cause::kAssertion, std::exchange(out, {})};
  }
}

std::string& Batch::text_for(Word stream) {
  if (runs_.empty() || runs_.back().stream != stream || runs_.back().error) {
    runs_.push_back({stream, {}, {}});
  }
  return runs_.back().text;
}

const Format& Batch::format_for(std::string_view text, Word signature, int arguments) {
  constexpr std::size_t kRemembered = 16;
  for (const Format& format : formats_) {
    if (format.matches(text, signature, arguments)) return format;
  }
  if (formats_.size() == kRemembered) formats_.pop_back();
  return formats_.emplace_front(text, signature, arguments);
}

}  // namespace flowrun::hostcall
