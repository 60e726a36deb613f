#include "collsim/core/files.hpp"

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include <unistd.h>

#include "collsim/core/error.hpp"
#include "collsim/core/paths.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

namespace fs = std::filesystem;

std::string last_error() {
  return std::generic_category().message(errno);
}

/// A device or a pipe must be written to, not replaced.
bool is_written_in_place(const std::string& path) {
  std::error_code absent;
  return fs::exists(path, absent) && !fs::is_regular_file(path, absent);
}

}  // namespace

TextFile read_text_file(const std::string& path) {
  std::ifstream in(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  TextFile file{.name = path == "-" ? "standard input" : path};
  const auto check_size = [&](std::uintmax_t size) {
    if (size <= largest_text_file) return;
    throw InputError("{}: larger than the limit of {}. Split it", file.name,
                     format_size(largest_text_file));
  };
  if (std::error_code absent; fs::is_regular_file(path, absent)) check_size(fs::file_size(path));
  std::array<char, 64 * KiB> block{};
  while (in.read(block.data(), block.size()) || in.gcount() > 0) {
    const std::string_view read(block.data(), in.gcount());
    if (contains(read, std::string_view("\0", 1))) {
      throw InputError("{}: not UTF-8 text. Unpack it, or save it as UTF-8", file.name);
    }
    check_size(file.text.size() + read.size());
    file.text += read;
  }
  if (!in.eof()) throw InputError("{}: cannot be read ({}). Check the path", path, last_error());
  drop_byte_order_mark(file.text);
  return file;
}

void drop_byte_order_mark(std::string& text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  if (text.starts_with(mark)) text.erase(0, mark.size());
}

void check_can_be_written(const std::string& path) {
  std::error_code absent;
  const fs::path folder = destination_of(path).parent_path() / "";
  // Renaming would replace a file that its owner has made read-only.
  const bool is_protected = fs::exists(path, absent) && access(path.c_str(), W_OK) != 0;
  if (fs::is_directory(path, absent) || path.ends_with('/') || is_protected ||
      (!is_written_in_place(path) && access(folder.c_str(), W_OK) != 0)) {
    throw InputError("{}: cannot be written. Choose another path", path);
  }
}

void write_file(const std::string& path, std::string_view text) {
  std::error_code error;
  const bool in_place = is_written_in_place(path);
  // A symbolic link stays, and the file behind it is replaced.
  const std::string target = destination_of(path);
  const std::string draft = in_place ? path : fmt::format("{}.{}.partial", target, getpid());
  std::ofstream out(draft, std::ios::binary);
  if (!out) throw InputError("{}: cannot be written ({}). Choose another path", path, last_error());
  if (!in_place && fs::exists(target, error))
    fs::permissions(draft, fs::status(target).permissions(), error);
  out << text;
  out.close();
  error = out ? std::error_code() : std::error_code(errno, std::generic_category());
  if (!error && !in_place) fs::rename(draft, target, error);
  if (error) {
    const std::string reason = error.message();
    if (!in_place) fs::remove(draft, error);
    throw RuntimeFailure(fmt::format("{}: writing failed ({})", path, reason));
  }
}

}  // namespace collsim
