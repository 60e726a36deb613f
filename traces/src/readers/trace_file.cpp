#include "collsim/traces/readers/trace_file.hpp"

#include <cerrno>
#include <filesystem>
#include <memory>
#include <system_error>

#include <re2/re2.h>
#include <sys/mman.h>
#include <zlib.h>

#include "collsim/core/files.hpp"
#include "collsim/core/text.hpp"

namespace collsim::traces {
namespace {

constexpr Bytes room_behind_bytes = 64;
/// Profiles unpack to 10 to 30 times their size. Below the allowance, no ratio does harm.
constexpr Bytes most_expansion = 100;
constexpr Bytes expansion_allowance = 64 * MiB;

InputError too_large(const std::string& path) {
  return InputError("{}: larger than the limit of {} when unpacked. Capture fewer steps", path,
                    format_size(largest_trace_file));
}

/// Faults on small pages are a good part of what reading a large file costs.
void reserve_in_huge_pages(std::string& bytes, Bytes size) {
  bytes.reserve(size);
#ifdef MADV_HUGEPAGE
  void* start = bytes.data();
  std::size_t room = bytes.capacity();
  if (std::align(2 * MiB, 2 * MiB, start, room) != nullptr) madvise(start, room, MADV_HUGEPAGE);
#endif
}

/// Reads until `enough` bytes are held. Returns the fault that ended the file early, if any.
std::string read_until(const std::string& path, Bytes enough, TraceFile& file) {
  file.path = path == "-" ? "standard input" : path;
  // zlib passes on what is not compressed as it is.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> in(
      gzopen(path == "-" ? "/dev/stdin" : path.c_str(), "rb"), gzclose);
  if (!in) {
    throw InputError("{}: cannot be read ({}). Check the path", path,
                     std::generic_category().message(errno));
  }
  constexpr Bytes block = 256 * KiB;
  std::error_code unknown;
  const auto stored = static_cast<Bytes>(std::filesystem::file_size(path, unknown));
  if (!unknown && std::min(stored, enough) > largest_trace_file) throw too_large(file.path);
  if (!unknown)
    reserve_in_huge_pages(file.bytes, std::min(stored, enough) + block + room_behind_bytes);
  for (Bytes read = block; read == block && std::ssize(file.bytes) < enough;) {
    const std::size_t held = file.bytes.size();
    file.bytes.resize(held + block);
    read = gzread(in.get(), &file.bytes[held], block);
    file.bytes.resize(held + std::max<Bytes>(read, 0));
    const Bytes packed = gzoffset(in.get());  // of a pipe, -1
    if (packed > 0 && std::ssize(file.bytes) > expansion_allowance + most_expansion * packed) {
      throw InputError(
          "{}: unpacks to more than the limit of {} times its size. If it is a "
          "trace, unpack it yourself",
          file.path, most_expansion);
    }
  }
  drop_byte_order_mark(file.bytes);
  file.bytes.reserve(file.bytes.size() + room_behind_bytes);
  int fault = Z_OK;
  gzerror(in.get(), &fault);
  if (fault == Z_ERRNO) return std::generic_category().message(errno);
  if (fault == Z_BUF_ERROR) return "the compressed data is truncated";
  return fault == Z_OK ? "" : "the compressed data is damaged";
}

}  // namespace

TraceFile load_trace_file(const std::string& path) try {
  TraceFile file;
  const std::string fault = read_until(path, largest_trace_file + 1, file);
  if (!fault.empty()) {
    throw InputError("{}: cannot be read past {}{}: {}. Copy or capture it again", file.path,
                     format_size(std::ssize(file.bytes)), describe_reached(file.bytes), fault);
  }
  if (std::ssize(file.bytes) > largest_trace_file) throw too_large(file.path);
  return file;
} catch (const std::bad_alloc&) {
  throw RuntimeFailure(path + ": does not fit in memory. Capture fewer steps");
}

TraceFile load_head(const std::string& path, Bytes size) {
  TraceFile file;
  read_until(path, size, file);
  return file;
}

std::string describe_reached(std::string_view intact) {
  std::string text;
  const std::string_view head = intact.substr(0, 64 * KiB);
  if (int rank = 0; RE2::PartialMatch(head, R"("rank"\s*:\s*(\d+)\D)", &rank)) {
    text = fmt::format("rank {}", rank);
  }
  const RE2 named(R"re("name"\s*:\s*"([^"]*)")re");
  re2::StringPiece tail(intact.substr(intact.size() - head.size()));
  std::string last;
  for (std::string name; RE2::FindAndConsume(&tail, named, &name);) last = name;
  if (!last.empty()) text += fmt::format("{}after {}", text.empty() ? "" : ", ", quote(last));
  return text.empty() ? "" : fmt::format(" ({})", text);
}

}  // namespace collsim::traces
